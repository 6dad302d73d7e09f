// Runs one act in Chromium: `node drive.mjs FILE ACT JSON`. Prints the act's result as JSON.
// Whatever the act does, a console error, a script error or a request to another origin fails it.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const { chromium } = require("playwright-core");

const [file, act, json] = process.argv.slice(2);
const { url, executablePath, ...parameters } = JSON.parse(json);
const faults = [];

const browser = await chromium.launch({
  executablePath,
  args: [
    "--disable-gpu",
    "--disable-quic",
    // Unlike localhost, this name is no secure context: pages get what they would get on a LAN.
    "--host-resolver-rules=MAP box.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
  ],
});
const context = await browser.newContext({ baseURL: `${url}/`, locale: "en", viewport: { width: 1280, height: 800 } });
context.setDefaultTimeout(15_000);
context.on(
  "console",
  (message) => message.type() === "error" && faults.push(`${message.text()} ${message.location().url}`),
);
context.on("weberror", (fault) => faults.push(fault.error().stack));
context.on(
  "request",
  (request) => request.url().startsWith(`${url}/`) || faults.push(`outside request: ${request.url()}`),
);
// While a page is being worked on, this spares a build for each change.
if (process.env.DEPSILO_WEB_ASSETS) {
  const fromDisk = (address) => `${process.env.DEPSILO_WEB_ASSETS}/${address.split("/admin/assets/")[1]}`;
  await context.route("**/admin/assets/**", (route) => route.fulfill({ path: fromDisk(route.request().url()) }));
}
const page = await context.newPage();

/** Takes out the one console error that an act means to cause. */
function expectFault(pattern) {
  const position = faults.findIndex((fault) => pattern.test(fault));
  assert.notEqual(position, -1, `no console error matches ${pattern}`);
  faults.splice(position, 1);
}

try {
  const result = await (await import(`./${file}.mjs`))[act](page, { ...parameters, expectFault });
  assert.deepEqual(faults, []);
  console.log(JSON.stringify(result ?? null));
} catch (error) {
  console.error(`At ${page.url()}:\n${await page.locator("body").ariaSnapshot()}\n${faults.join("\n")}`);
  throw error;
} finally {
  await browser.close();
}
