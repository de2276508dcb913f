// Signs in through signin-provider.mjs in Chromium: first with an account that
// is refused, then with one that is allowed. Prints where the browser ends up.
//
//   node signin-browser.mjs AUTHORIZE_URL REFUSED_LOGIN ALLOWED_LOGIN
//
// With SCREENSHOTS set to a folder, it saves a picture of each of our pages there.
import assert from "node:assert/strict";
import { submit, withPage } from "./chromium.js";

const [url, refused, allowed] = process.argv.slice(2);
const gate = new URL(url).origin;

await withPage({ viewport: { width: 390, height: 780 } }, async (page) => {
  // The provider's own pages ask for a web font.
  await page.route((to) => to.hostname !== "127.0.0.1", (route) => route.abort());
  const look = async (name, text) => {
    assert.match(await page.innerText("body"), text);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
  };
  const signIn = async (login) => {
    await look("chooser", /Continue with corp/);
    await submit(page);
    await page.fill("[name=login]", login);
    await page.fill("[name=password]", "anything");
    await submit(page);
    await page.waitForSelector("[name=prompt][value=consent]", { state: "attached" });
    await submit(page);
    assert.equal(new URL(page.url()).origin, gate);
  };

  await page.goto(url);
  await signIn(refused);
  await look("refused", new RegExp(`as ${refused}@example.com`));
  await page.click("a.primary");
  await page.waitForSelector("[name=provider]");
  await signIn(allowed);
  await look("provider-consent", new RegExp(`Signed in as ${allowed}@example.com`));
  await submit(page);
  console.log(page.url());
});
