// A new server's first minutes, as its administrator spends them.

import assert from "node:assert/strict";
import { fillIn, inspect, press, row, see, settle, signIn, submitDialog } from "./steps.mjs";

const link = (page, name) => page.getByRole("link", { name, exact: true }).first().click();

/** Presses a snippet's Copy button, and returns what pasting then gives. */
async function copy(page, caption) {
  const snippet = page.getByRole("figure").filter({ hasText: caption }).first();
  await press(snippet, "Copy");
  await see(snippet, "Copied");
  const pad = await snippet.evaluateHandle((figure) => figure.appendChild(document.createElement("textarea")));
  await pad.press("Control+V");
  const text = await pad.inputValue();
  await pad.evaluate((element) => element.remove());
  return text;
}

export async function setUp(page, { bootstrap, admin, upstream, expectFault }) {
  await page.goto(".");
  await fillIn(page, { "Bootstrap token": "a guess", Password: admin.password, "Password again": admin.password });
  await press(page, "Create administrator");
  await see(page, "That is not the bootstrap token");
  expectFault(/403.*setup\/complete/);
  await inspect(page);
  await fillIn(page, { "Bootstrap token": ` ${bootstrap} ` });
  await page.keyboard.press("Enter");

  await see(page, "Without an upstream");
  await press(page, "npm");
  await submitDialog(page, { URL: upstream, Name: "origin" }, "Save");
  await press(row(page, "origin"), "Test");
  await see(row(page, "origin"), "Healthy");
  await inspect(page);
  await link(page, "Continue");
  await see(page, "Hold back brand-new releases?");
  await inspect(page);
  await press(page, "Save and finish");

  const settings = await copy(page, "npm_config_registry");
  await link(page, "Create a token");
  await press(page, "Create token");
  await submitDialog(page, { Name: "coding agent" }, "Create");
  const token = await copy(page, "rc_");
  await inspect(page);
  await press(page, "Done");
  assert.match(await row(page, "coding agent").innerText(), /Read only.*in 90 days/s);
  await page.getByRole("dialog", { includeHidden: true }).waitFor({ state: "detached" });
  assert.ok(!(await page.content()).includes(token), "the token is shown once");
  return { settings, token };
}

export async function findAndBlock(page, { admin, name, version, reason }) {
  await signIn(page, admin, "admin/cache");
  await see(page, "debug");
  await page.keyboard.press("/");
  await page.keyboard.type(name);
  await row(page, "debug").waitFor({ state: "detached" });
  assert.equal(new URL(page.url()).search, `?search=${name}`);
  await link(page, name);
  await see(page, `${name}-${version}.tgz`);
  await press(page, "Block");
  await submitDialog(page, { Reason: reason }, "Save");
  await see(page, new RegExp(`Blocked.*${reason}`));
  await inspect(page);
}

export async function seeWhy(page, { admin, name, reason }) {
  await signIn(page, admin, "admin/requests?result=failed");
  await press(row(page, "Blocked"), name);
  const dialog = page.getByRole("dialog");
  await see(dialog, reason);
  await see(dialog, "403 PACKAGE_DENIED");
  await inspect(page);
  await link(dialog, "Open in Policy");
  await see(page.getByRole("status"), new RegExp(`by rule 1: ${reason}`));

  await press(page, "Sign out");
  await see(page, "Sign in to Admin");
  await inspect(page);
}

export async function copyAndBrowse(page, { admin }) {
  await page.goto("?ecosystem=npm");
  assert.equal(await page.evaluate(() => "clipboard" in navigator), false);
  const copied = await copy(page, "npm config set");
  await signIn(page, admin, "admin/policy/held");
  await link(page, "Upstreams");
  await see(page, "In use");
  await page.reload();
  await see(page, "In use");
  await page.goBack();
  await see(page, "Nothing is held");
  await settle(page);
  return copied;
}
