// Signs the owner in to /status of a merged endpoint in Chromium, and chooses a server.
//
//   node status-servers.js URL PASSPHRASE desktop|phone
import assert from "node:assert/strict";
import { submit, withPage } from "./chromium.js";
import { devices, look } from "./look.js";

const [url, passphrase, device] = process.argv.slice(2);

await withPage({ ...devices[device], javaScriptEnabled: false }, async (page) => {
  await page.goto(url);
  await page.fill("[name=passphrase]", passphrase);
  await submit(page);
  assert.equal(await page.locator("#servers tbody tr").count(), 3);
  await look(page, "status-servers", device);

  await Promise.all([page.waitForEvent("load"), page.click("#servers a:text('tracker')")]);
  assert.equal(await page.locator("#tools tbody tr").count(), 2);
  await look(page, "status-server", device);
});
