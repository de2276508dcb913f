// A whole visit by a TypeScript SDK client: it discovers, registers, signs in,
// lists, calls one tool, is refused another, and refreshes its token.
//
//   node client.js 1|2 PROTOCOL_VERSION URL ALLOWED_TOOL ARGUMENTS REFUSED_TOOL
//
// It prints "open <url>" and reads the callback's URL from standard input, in
// place of a browser. Its last line is a report in JSON.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { newAuthProvider } from "./auth-provider.js";

const [major, version, url, allowed, args, refused] = process.argv.slice(2);
const modules = {
  1: ["index", "streamableHttp", "auth"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`),
  2: ["@modelcontextprotocol/client"],
};
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = Object.assign(
  {},
  ...(await Promise.all(modules[major].map((name) => import(name)))),
);

const { authProvider, saved } = newAuthProvider();
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () =>
  new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: version >= "2026" ? "auto" : "legacy" } });

const first = newTransport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
const input = createInterface({ input: process.stdin });
const back = new URL((await once(input, "line"))[0]).searchParams;
input.close();
await first.finishAuth(major === "1" ? back.get("code") : back);

const transport = newTransport();
const client = newClient();
await client.connect(transport);
const call = async (name, isError) => {
  const result = await client.callTool({ name, arguments: JSON.parse(args) });
  assert.equal(result.isError ?? false, isError, JSON.stringify(result));
  return result.content[0].text;
};
const report = {
  version: transport.protocolVersion,
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  refusal: await call(refused, true),
};

// A token that no longer works makes the client use its refresh token.
const before = saved.tokens.refresh_token;
saved.tokens = { ...saved.tokens, access_token: "expired" };
report.result = await call(allowed, false);
assert.notEqual(saved.tokens.refresh_token, before);

await client.close();
console.log(JSON.stringify(report));
