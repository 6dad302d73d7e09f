// What surrounds a page: a top bar for the public ones, a sidebar for Admin.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { language, switchLanguage, t } from "../lib/language.js";
import { currentPath, href, redraw } from "../lib/navigation.js";
import { canWrite, session } from "../lib/session.js";
import { switchTheme } from "../lib/theme.js";
import { routes } from "../routes.js";
import { button, iconButton } from "./buttons.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").Content} Content */
/** @typedef {import("../routes.js").Route} Route */

/** @param {Content} content */
export function publicFrame(content) {
  const toAdmin = currentPath() === "" && h("a", { class: "button", href: href("admin") }, t("Admin"));
  return h(
    "div",
    { class: "public" },
    h("header", {}, brand(""), h("div", { class: "row" }, preferences(), toAdmin)),
    h("main", { tabindex: -1 }, content),
  );
}

/**
 * @param {Route} current
 * @param {Content} content
 */
export function adminFrame(current, content) {
  const main = h("main", { tabindex: -1 }, content);
  const menu = iconButton("menu", t("Menu"), () => (menu.ariaExpanded = String(menu.ariaExpanded !== "true")));
  menu.ariaExpanded = "false";
  const sidebar = h(
    "header",
    { class: "sidebar" },
    button(t("Skip to content"), () => main.focus(), { kind: "skip" }),
    h("div", { class: "top" }, brand("admin"), menu),
    h("nav", { "aria-label": t("Admin") }, links(current)),
    account(),
  );
  return h("div", { class: "admin" }, sidebar, main);
}

/** @param {string} path */
function brand(path) {
  const logo = h("img", { src: href("admin/assets/logo.svg"), alt: "", width: 24, height: 24 });
  return h("a", { class: "brand", href: href(path) }, logo, "Depsilo");
}

/** @param {Route} current */
function links(current) {
  const section = current.path.split("/").slice(0, 2).join("/");
  return routes().map(({ path, title, icon: name, group }) => [
    group && h("div", { class: "group" }, group),
    name && h("a", { href: href(path), "aria-current": path === section && "page" }, icon(name), title),
  ]);
}

function account() {
  const signOut = async () => {
    await send("POST", "auth/logout").finally(() => session.end());
    redraw();
  };
  const role = canWrite() ? t("Administrator") : t("Read only");
  return h(
    "div",
    { class: "account" },
    h(
      "div",
      { class: "row spread" },
      h("a", { href: href("") }, icon("home"), t("Portal")),
      h("div", {}, preferences()),
    ),
    h(
      "div",
      { class: "row spread" },
      h("div", { class: "who" }, h("strong", {}, session.user?.username), h("small", {}, role)),
      iconButton("leave", t("Sign out"), signOut),
    ),
  );
}

function preferences() {
  const [label, lang] = language() === "en" ? ["中文", "zh-CN"] : ["English", "en"];
  const onclick = () => {
    switchLanguage();
    redraw();
  };
  return [
    h("button", { class: "button quiet", type: "button", lang, onclick }, label),
    iconButton("contrast", t("Switch between light and dark"), switchTheme),
  ];
}
