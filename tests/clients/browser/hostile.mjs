// Markup in names and in an upstream's text must show as text, and an upstream's page must not run.

import assert from "node:assert/strict";
import { open, press, row, see, settle, signIn } from "./steps.mjs";

export async function staysInert(page, { admin, name, text, file, expectFault }) {
  page.on("dialog", () => assert.fail("a script has run"));
  async function showsAsText(...texts) {
    await settle(page);
    for (const each of texts) await see(page, each);
    assert.equal(await page.locator("body :is(script, marquee, img:not(.brand img))").count(), 0, page.url());
  }

  await signIn(page, admin);
  const pages = {
    "": [text],
    admin: [name, text],
    "admin/upstreams": [text],
    "admin/policy": [name, text],
    "admin/policy/exposure": [name, text],
    "admin/audit": [name, text],
    "admin/requests": [name, text],
  };
  for (const [path, texts] of Object.entries(pages)) {
    await open(page, path);
    await showsAsText(...texts);
  }
  await press(row(page, "Blocked"), name);
  await showsAsText(text);
  await page.getByRole("dialog").getByRole("link", { name }).click();
  await see(page, "Cached files");
  await showsAsText(`${name}-1.0.0.tgz`, text);
  await press(page, "Delete all");
  await showsAsText(`Delete ${name}?`);

  const response = await page.goto(file);
  assert.match(response.headers()["content-type"], /^text\/html/);
  assert.equal(response.headers()["x-content-type-options"], "nosniff");
  await see(page, "From upstream");
  assert.equal(await page.title(), "inert");
  assert.equal(await page.evaluate(() => origin), "null", "it shares no storage with Admin");
  expectFault(/Blocked script execution/);
}
