// A TypeScript SDK client that takes every kind of question, and makes some calls.
//
//   node bridged.js PROTOCOL_VERSION URL ROOT '[{"name": …, "arguments": …}, …]'
//
// It prints the tools' names and each result, a line each.
// The older era is spoken by version 1 of the SDK, and the modern by version 2.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

const [version, url, root, calls] = process.argv.slice(2);
const modern = version >= "2026";
const modules = modern
  ? ["@modelcontextprotocol/client"]
  : ["client/index", "client/streamableHttp", "types"].map((name) => `@modelcontextprotocol/sdk/${name}.js`);
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));

const client = new sdk.Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} }, sampling: {}, roots: {} }, versionNegotiation: { mode: "auto" } },
);
const answer = (method, schema, result) => client.setRequestHandler(modern ? method : sdk[schema], () => result);
answer("elicitation/create", "ElicitRequestSchema", { action: "accept", content: { name: "Ana Lima" } });
answer("sampling/createMessage", "CreateMessageRequestSchema", {
  role: "assistant",
  model: "test",
  content: { type: "text", text: "a sampled reply" },
});
answer("roots/list", "ListRootsRequestSchema", { roots: [{ uri: pathToFileURL(root).href, name: "the client's root" }] });

const transport = new sdk.StreamableHTTPClientTransport(new URL(url));
await client.connect(transport);
assert.equal(transport.protocolVersion, version);
console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
for (const call of JSON.parse(calls)) {
  let progress = 0;
  const options = { onprogress: () => progress++ };
  const result = await (modern ? client.callTool(call, options) : client.callTool(call, undefined, options));
  console.log(JSON.stringify({ progressed: progress > 0, ...result }));
}
await client.close();
