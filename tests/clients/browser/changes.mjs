// Each change that Admin offers, checked by what the page shows afterwards.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { fillIn, inspect, open, press, row, see, signIn, submitDialog } from "./steps.mjs";

const REASON = { Reason: "looked into it" };

export async function makeEveryChange(page, parameters) {
  await signIn(page, parameters.admin);
  // Cleanup spares the indexes of a repository with no upstream, so the settings come before that is deleted.
  for (const area of [warmup, cache, requests, policy, projects, webhooks, settings, upstreams, users]) {
    await area(page, parameters);
  }
}

/** Presses a button in a row, and submits the dialog that opens. */
async function change(page, text, action, values = {}, submit = action) {
  await press(row(page, text), action);
  await submitDialog(page, values, submit);
}

const gone = (page, text) => row(page, text).waitFor({ state: "detached" });

async function downloaded(page, button) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return readFile(await download.path(), "utf8");
}

async function warmup(page) {
  await open(page, "admin/warmup");
  const packages = { "node_modules/teapot": { version: "1.0.0" } };
  const buffer = Buffer.from(JSON.stringify({ lockfileVersion: 3, packages }));
  await page.getByLabel("Lockfiles").setInputFiles({ name: "package-lock.json", mimeType: "application/json", buffer });
  await fillIn(page, { "Packages, one a line": "kettle\n\n" });
  await press(page, "Start warmup");
  await see(row(page, "2 / 2").first(), /^Done$/);
  await press(row(page, "Partly done"), "Retry");
  await press(row(page, /^Failed/), "Details");
  await see(page.getByRole("dialog"), "spoon");
  await page.keyboard.press("Escape");
}

async function cache(page) {
  await open(page, "admin/cache/package?ecosystem=npm&name=kettle");
  await see(page, "GHSA-0000-0000-0001");
  await press(row(page, "kettle-1.0.0.tgz"), "Pin");
  await see(row(page, "kettle-1.0.0.tgz"), "Pinned");
  await press(page, "Refresh");
  await see(page, "Refreshed");
  await change(page, "kettle-1.0.0.tgz", "Delete");
  await see(page, "Files: 1");

  await open(page, "admin/cache/package?ecosystem=npm&name=teapot");
  await press(page, "Delete all");
  await submitDialog(page, {}, "Delete");
  await see(page, "trojan");
  assert.equal(await row(page, "teapot").count(), 0);
}

async function requests(page) {
  await open(page, "admin/requests");
  await page.getByLabel("Follow live").check();
  await page.request.get("npm/latecomer");
  await see(row(page, "latecomer"), "Not found");
  assert.match(await downloaded(page, "Export CSV"), /^id,created_at.*latecomer/s);
}

async function policy(page) {
  await open(page, "admin/policy");
  await fillIn(page, { Package: "left-pad" });
  await press(page, "Test");
  await see(page.getByRole("status"), "Unkept");
  await change(page, "left-*", "Edit", { Reason: "Abandoned" }, "Save");
  await see(page.getByRole("status"), "Abandoned");
  await page.locator("button:focus", { hasText: "Edit" }).waitFor();
  await change(page, "left-*", "Delete");
  await see(page, "No rules");

  await open(page, "admin/policy/held");
  await change(page, "kettle", "Approve", REASON);
  await change(page, REASON.Reason, "Revoke", REASON);
  await see(page, "No approvals");
  await press(page, "Change");
  await submitDialog(page, { "Minimum release age": "7 days" }, "Save");
  await see(page, "Minimum release age: 7 days");

  await open(page, "admin/policy/malware");
  await press(page, "Add override");
  await submitDialog(page, { Package: "trojan", ...REASON }, "Serve it anyway");
  await change(page, "trojan", "Revoke", REASON);
  await see(page, "No overrides");

  await open(page, "admin/policy/exposure");
  await press(row(page, "trojan"), "Who fetched it");
  await see(row(page, "127.0.0.1"), "Shop");

  await open(page, "admin/policy/tampering");
  await change(page, "saucer", "Accept", REASON);
  await see(page, "No changed files");
}

async function projects(page) {
  await open(page, "admin/projects");
  await press(page, "Add project");
  await submitDialog(page, { Name: "Till" }, "Add");
  await see(page.getByRole("dialog"), "depsilo_proj_");
  await press(page, "Done");
  await page.getByRole("link", { name: "Shop" }).click();
  assert.match(await downloaded(page, "CycloneDX"), /pkg:npm\/kettle@1\.0\.0/);
  assert.match(await downloaded(page, "SPDX"), /SPDX-2\.3/);
  await press(page, "Delete");
  await submitDialog(page, {}, "Delete");
  await see(page, "/p/till");
  assert.equal(await row(page, "Shop").count(), 0);
}

async function webhooks(page, { origin, events }) {
  await open(page, "admin/webhooks");
  await press(page, "Add webhook");
  await inspect(page);
  const offered = await page.locator("fieldset input").evaluateAll((boxes) => boxes.map(({ name }) => name));
  assert.deepEqual(offered.sort(), events.sort(), "an event that the form lacks would be lost in an edit");
  await submitDialog(page, { Name: "Chat", Platform: "Plain JSON", URL: `${origin}/chat` }, "Save");
  await press(row(page, "Chat"), "Test");
  await change(page, "On call", "Edit", { Name: "Pager" }, "Save");
  await change(page, "Pager", "Delete");
  await gone(page, "Pager");
}

async function upstreams(page) {
  await open(page, "admin/upstreams");
  await change(page, "origin", "Edit", { Name: "nearby" }, "Save");
  await change(page, "nearby", "Delete");
  await see(page, "No upstreams");
}

async function settings(page, { expectFault }) {
  await open(page, "admin/settings");
  await fillIn(page, { "Indexes stay fresh for": "soon" });
  await page.keyboard.press("Enter");
  await see(page.getByRole("alert"), "ttl_index");
  expectFault(/422.*settings/);
  await fillIn(page, { "Size limit in GiB": "50", "Indexes stay fresh for": "1s" });
  await page.keyboard.press("Enter");
  await see(page, "Saved");

  await open(page, "admin/cache");
  await see(page, "of 50 GiB used");
  await page.waitForTimeout(1000); // For the indexes to expire.
  await press(page, "Preview cleanup");
  await submitDialog(page, {}, "Remove them");
  await see(page, "Freed");

  await open(page, "admin/settings");
  await page.getByText("All settings and their sources").click();
  await press(row(page, "cache.max_size_gb"), "Reset");
  await see(row(page, "cache.max_size_gb"), "Default");
}

async function users(page, { admin, expectFault }) {
  await open(page, "admin/users");
  await change(page, "build agent", "Revoke");
  await see(page, "No API tokens");
  await press(page, "Add user");
  await submitDialog(page, { Username: "noor", Password: "a-Long-enough-secret-1" }, "Add");
  await change(page, "noor", "Edit", { Role: "Administrator" }, "Save");
  await see(row(page, "noor"), "Administrator");
  await change(page, "noor", "Delete");
  await gone(page, "noor");

  await page.route("**/admin/projects", (route) => route.abort(), { times: 1 });
  await open(page, "admin/projects");
  await see(page, "The server cannot be reached");
  expectFault(/ERR_FAILED/);
  await press(page, "Try again");
  await see(page, "/p/till");

  await open(page, "admin/users");
  await change(page, "You", "Edit", { "New password": `${admin.password}!` }, "Save");
  await see(page, "Sign in to Admin");
}
