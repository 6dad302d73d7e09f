// Every page, as each kind of user sees it.

import assert from "node:assert/strict";
import { inspect, open, press, see, settle, signIn } from "./steps.mjs";

/** On a wide screen, in English and the light theme. */
export async function asAdministrator(page, { admin, paths }) {
  await signIn(page, admin);
  for (const path of paths) {
    const asked = await page.request.get(path || ".", { headers: { Accept: "text/html" } });
    assert.equal(asked.status(), 200, `${path} has an address of its own`);
    await open(page, path);
    await inspect(page);
  }

  await open(page, "");
  for (const choice of await page.getByRole("radiogroup", { name: "Ecosystem" }).getByRole("radio").all()) {
    await choice.check();
    await see(page.locator("section", { hasText: "Package managers" }), new URL(page.url()).host);
  }
  for (const agent of ["Cursor", "VS Code", "Codex", "Claude Code"]) {
    await page.getByLabel(agent).check();
    await see(page, new RegExp(`${new URL(page.url()).host}/mcp[^]*DEPSILO_READ_TOKEN`));
  }

  await open(page, "admin");
  await page.getByRole("img", { name: "Requests" }).focus();
  await page.keyboard.press("ArrowLeft");
  await see(page.locator(".readout"), "Miss");
}

/** On a phone, in Chinese and the dark theme. Presses one button of each name: a refusal would be a console error. */
export async function asReader(page, { reader, paths }) {
  await signIn(page, reader);
  await press(page, "Switch between light and dark");
  await press(page, "中文");
  await see(page, "仪表盘");
  await page.setViewportSize({ width: 375, height: 740 });
  const changes = [];
  page.on("request", (request) => request.method() !== "GET" && changes.push(request.url()));

  for (const path of paths) {
    await open(page, path);
    await inspect(page);
    const main = page.getByRole("main");
    for (const name of new Set(await main.locator("button:enabled:visible").allInnerTexts())) {
      if (name !== "复制") await pressAndLeave(page, main, name);
    }
  }
  assert.deepEqual(changes, []);
  await open(page, "admin");
  await press(page, "菜单");
  await page.getByRole("link", { name: "审计" }).click();
  await page.getByRole("heading", { name: "审计" }).waitFor();
}

async function pressAndLeave(page, main, name) {
  await press(main, name);
  await settle(page);
  assert.equal(await page.locator("dialog form").count(), 0, `${name} offers a change`);
  await page.keyboard.press("Escape");
}
