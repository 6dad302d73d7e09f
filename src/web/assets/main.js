// Starts the pages and draws the one that the address names.

import { ApiError, get } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { loadEcosystems } from "./lib/ecosystems.js";
import { loadLanguage, t } from "./lib/language.js";
import { currentPath, followLinks, navigate } from "./lib/navigation.js";
import { session } from "./lib/session.js";
import { applyTheme } from "./lib/theme.js";
import { routes } from "./routes.js";
import { adminFrame, publicFrame } from "./ui/frame.js";
import { failure } from "./ui/region.js";
import { signIn } from "./ui/sign-in.js";

let isSetUp = false;
let latestVisit = 0;

/** @returns {Promise<{title: string, frame: HTMLElement} | undefined>} Nothing after a redirect. */
async function build() {
  const path = currentPath();
  isSetUp ||= !(await get("setup/status")).needs_setup;
  if (!isSetUp && path !== "setup") return void navigate("setup", { replace: true });

  const route = routes().find((each) => each.path === path);
  if (!route) throw new Error(t("There is no such page."));
  const isAdmin = path.startsWith("admin");
  if (isSetUp && path !== "") {
    session.user ??= await signedInUser();
    if (!session.user) return { title: t("Sign in"), frame: publicFrame(signIn()) };
    if (!isAdmin && !session.user.can_write) return void navigate("admin", { replace: true });
  }

  const [page] = await Promise.all([route.load(), loadEcosystems()]);
  const content = page.default();
  return { title: route.title, frame: isAdmin ? adminFrame(route, content) : publicFrame(content) };
}

async function signedInUser() {
  if (!session.token) return null;
  try {
    return await get("auth/me");
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return null;
    throw error;
  }
}

async function show() {
  const visit = ++latestVisit;
  await loadLanguage();
  // A module that failed to load stays failed until the document is loaded again.
  const page = await build().catch((error) => ({
    title: t("Error"),
    frame: publicFrame([h("h1", {}, t("Error")), failure(error, () => location.reload())]),
  }));
  if (!page || visit !== latestVisit) return;

  const isFirst = !document.querySelector("main");
  document.title = `${page.title} · Depsilo`;
  document.body.replaceChildren(page.frame);
  const start = page.frame.querySelector("[autofocus]") ?? (isFirst ? null : page.frame.querySelector("main"));
  if (start instanceof HTMLElement) start.focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function focusSearchOnSlash(event) {
  const search = document.querySelector("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || isTyping || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

applyTheme();
followLinks(show);
addEventListener("keydown", focusSearchOnSlash);
await show();
