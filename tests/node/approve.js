// Finds a call among those that wait, approves it in Chromium, and prints the
// page on which it was shown.
//
//   node approve.js LINK PASSPHRASE desktop|phone
import assert from "node:assert/strict";
import { submit, withPage } from "./chromium.js";
import { devices, look } from "./look.js";

const [link, passphrase, device] = process.argv.slice(2);

await withPage({ ...devices[device], javaScriptEnabled: false }, async (page) => {
  await page.goto(new URL("/approve", link).href);
  await page.fill("[name=passphrase]", passphrase);
  await submit(page);
  await look(page, "waiting", device);
  await page.click("text=Review");
  await page.waitForURL(link);
  await look(page, "approve", device);
  console.log(await page.innerText("main"));
  await submit(page);
  await look(page, "approved", device);
  assert.equal(await page.innerText("h1"), "Approved");
});
