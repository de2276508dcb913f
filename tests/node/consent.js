// Signs the owner in and consents in Chromium, checking each page as a person
// would meet it. Prints where the browser ends up.
//
//   node consent.js AUTHORIZE_URL PASSPHRASE desktop|phone
//
// With SCREENSHOTS set to a folder, it saves a picture of each page there.
import assert from "node:assert/strict";
import { submit, withPage } from "./chromium.js";
import { devices, look } from "./look.js";

const [url, passphrase, device] = process.argv.slice(2);

await withPage({ ...devices[device], javaScriptEnabled: false }, async (page) => {
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  const check = async (name) => {
    await look(page, name, device);
    assert.deepEqual([...origins], [new URL(url).origin], `the ${name} page loads from elsewhere`);
  };

  await page.goto(url);
  await check("sign-in");
  await page.fill("[name=passphrase]", "not the passphrase");
  await submit(page);
  await check("wrong-passphrase");
  await page.fill("[name=passphrase]", passphrase);
  await submit(page);

  await check("consent");
  const text = await page.innerText("body");
  assert(text.includes("<b>Desk</b> agent"), `the client's name is not shown as text: ${text}`);
  assert(text.includes(new URL(new URL(url).searchParams.get("redirect_uri")).host), `the host that the browser will go to is not shown: ${text}`);
  const offered = await page.locator("[name=level]:enabled").evaluateAll((inputs) => inputs.map((input) => input.value));
  assert.deepEqual(offered.sort(), ["read", "stage", "write"]);
  await page.click("label:has([value=stage]), [name=level][value=stage]");
  await submit(page);
  console.log(page.url());
});
