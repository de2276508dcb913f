// Signs the owner in to /status in Chromium, searches, and revokes a grant.
//
//   node status.js URL PASSPHRASE desktop|phone
import assert from "node:assert/strict";
import { submit, withPage } from "./chromium.js";
import { devices, look } from "./look.js";

const [url, passphrase, device] = process.argv.slice(2);

await withPage({ ...devices[device], javaScriptEnabled: false }, async (page) => {
  const complaints = [];
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await page.goto(url);
  await page.fill("[name=passphrase]", passphrase);
  await submit(page);
  while ((await page.innerText(".health")).includes("slow")) await page.reload();
  await look(page, "status", device);

  await page.fill("[name=q]", "write_item");
  await submit(page);
  assert.equal(await page.locator("#tools tbody tr").count(), 1);
  await page.click("#tools td summary");
  assert.match(await page.innerText("#tools"), /Only the operator/);

  await page.goto(url);
  await Promise.all([page.waitForEvent("load"), page.locator("[name=revoke]").first().click()]);
  assert.match(await page.innerText("#grants"), /was revoked/);
  assert.deepEqual(complaints, []);
});
