// Executes a script with the TypeScript client, and accepts every question.
//
//   node script.js URL PROTOCOL_VERSION TOKEN CODE
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, version, token, code] = process.argv.slice(2);
const mode = version >= "2026" ? "auto" : "legacy";
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation: { mode } });
client.setRequestHandler("elicitation/create", async ({ params }) => {
  console.log(`asked ${params.message}`);
  return { action: "accept", content: { approve: true } };
});
const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } });
await client.connect(transport);
console.log(`version ${transport.protocolVersion}`);
console.log(`tools ${(await client.listTools()).tools.map((tool) => tool.name)}`);

const { content, isError } = await client.callTool({ name: "execute", arguments: { code } });
console.log(isError ? "failed" : "returned", content.map((block) => block.text).join("\n"));
await client.close();
