// Uses the gate from a page on another origin, under Chromium's CORS rules.
//
//   node webapp.js PAGE_URL MCP_URL TOKEN
import { withPage } from "./chromium.js";

const [app, url, token] = process.argv.slice(2);

async function visit({ url, token }) {
  const post = (method, params, headers) =>
    fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", Accept: "application/json, text/event-stream", ...headers },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    });
  const challenge = (await post("ping", {})).headers.get("WWW-Authenticate");
  await (await fetch(challenge.match(/resource_metadata="(.*?)"/)[1])).json();

  const headers = { Authorization: `Bearer ${token}`, "Mcp-Protocol-Version": "2025-11-25" };
  headers["Mcp-Session-Id"] = (await post("initialize", {}, headers)).headers.get("Mcp-Session-Id");
  const answer = await (await post("tools/call", { name: "read_item" }, headers)).text();
  await fetch(url, { method: "DELETE", headers });
  return answer;
}

await withPage({}, async (page) => {
  await page.goto(app);
  console.log(await page.evaluate(visit, { url, token }));
});
