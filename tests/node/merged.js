// A TypeScript SDK client that signs in once, and then does as standard input says.
//
//   node merged.js PROTOCOL_VERSION URL
//
// It prints "open <url>" and reads the callback's URL, in place of a browser. Each
// later line is {"method": …, "params": …}, with a method of the SDK's client. The
// answer to the nth is printed as "answer <n> <JSON>". It accepts every elicitation.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { newAuthProvider } from "./auth-provider.js";

const [version, url] = process.argv.slice(2);
const input = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const { authProvider } = newAuthProvider();
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const options = {
  capabilities: { elicitation: { form: {} } },
  versionNegotiation: { mode: version >= "2026" ? "auto" : "legacy" },
};
const newClient = () => new Client({ name: "test", version: "1" }, options);

const first = newTransport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
await first.finishAuth(new URL((await input.next()).value).searchParams);

const transport = newTransport();
const client = newClient();
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ana Lima" } }));
await client.connect(transport);
assert.equal(transport.protocolVersion, version);

let count = 0;
for await (const line of input) {
  const { method, params } = JSON.parse(line);
  const answer = await client[method](params).catch((error) => ({ isError: true, thrown: String(error) }));
  console.log(`answer ${++count} ${JSON.stringify(answer).slice(0, 60000)}`);
}
await client.close();
