// Deletes a ticket at the help desk with the TypeScript client, declining the
// gate's question and then accepting it.
//
//   node confirm.js URL PROTOCOL_VERSION TOKEN TICKET
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, version, token, ticket] = process.argv.slice(2);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: {} }, versionNegotiation: { mode: version >= "2026" ? "auto" : "legacy" } },
);
let action;
client.setRequestHandler("elicitation/create", async (request) => {
  assert.match(request.params.message, /delete_ticket/);
  return action === "accept" ? { action, content: { approve: true } } : { action };
});
const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } });
await client.connect(transport);
console.log(`version ${transport.protocolVersion}`);

const fails = async (name) => (await client.callTool({ name, arguments: { id: Number(ticket) } })).isError;
for (action of ["decline", "accept"]) {
  console.log(`${action}: ${(await fails("delete_ticket")) ? "refused" : "done"}, ticket ${(await fails("get_ticket")) ? "gone" : "kept"}`);
}
await client.close();
