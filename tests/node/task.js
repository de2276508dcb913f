// Has the TypeScript SDK's older client follow a task of server-everything to its result.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "test", version: "1" }, { capabilities: { tasks: {} } });
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
await client.listTools();
const call = { name: "simulate-research-query", arguments: { topic: "herons" } };
for await (const message of client.experimental.tasks.callToolStream(call)) {
  console.log(message.type, JSON.stringify(message.result ?? message.task ?? message.error.message));
}
await client.close();
