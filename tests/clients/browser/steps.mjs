// What acts have in common.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const axe = createRequire(import.meta.url)("axe-core");

export async function signIn(page, { username, password }, path = "admin") {
  await page.goto(path);
  await fillIn(page, { Username: username, Password: password });
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  await settle(page);
}

/** Waits until every part of the page has its data. */
export async function settle(page) {
  await page.waitForFunction(() => document.querySelector("h1") && !document.querySelector(".skeleton, [aria-busy]"));
}

/** Goes to a page as a link does, without loading the document again. */
export async function open(page, path) {
  await settle(page);
  await page.evaluate((target) => {
    document.querySelector("h1").remove();
    history.pushState(null, "", target);
    dispatchEvent(new PopStateEvent("popstate"));
  }, path || ".");
  await settle(page);
}

export function press(scope, name) {
  return scope.getByRole("button", { name, exact: true }).first().click();
}

export async function fillIn(scope, values) {
  for (const [label, value] of Object.entries(values)) {
    const control = scope.getByLabel(label, { exact: true });
    if (await control.evaluate((element) => element.tagName === "SELECT")) await control.selectOption({ label: value });
    else await control.fill(value);
  }
}

/** Fills in the open dialog, submits it, and waits for it to close. */
export async function submitDialog(page, values, submit) {
  const dialog = page.getByRole("dialog");
  await fillIn(dialog, values);
  const element = await dialog.elementHandle();
  await press(dialog, submit);
  await element.waitForElementState("hidden");
}

export function row(page, text) {
  return page.getByRole("row").filter({ hasText: text });
}

export function see(scope, text) {
  return scope.getByText(text).first().waitFor();
}

/** Fails on an error notice, on a page wider than the window, and on a serious or critical finding of axe. */
export async function inspect(page) {
  await settle(page);
  assert.deepEqual(await page.locator(".region > .callout[role=alert], .toast.bad").allTextContents(), [], page.url());
  assert.doesNotMatch(await page.locator("body").innerText(), /\b(undefined|null|NaN|Invalid Date)\b|\[object /);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${page.url()} is too wide`);
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  // Preloading fetches the style sheets again, from the wrong folder, and serves only rules that are off.
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  const findings = serious.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  assert.deepEqual(findings, [], `${page.url()}\n${findings.join("\n")}`);
}
