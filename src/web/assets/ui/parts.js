// The small pieces that pages are made of.

import { h, withShare } from "../lib/dom.js";
import { currentPath, href } from "../lib/navigation.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").Content} Content */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/**
 * @param {Content} title
 * @param {Content} summary
 * @param {Content[]} actions
 */
export function pageHead(title, summary, ...actions) {
  const text = h("div", {}, h("h1", {}, title), summary && h("div", { class: "summary" }, summary));
  return h("div", { class: "page-head" }, text, h("div", { class: "row" }, actions));
}

/**
 * @param {{title: string, summary?: string, actions?: Content}} head
 * @param {Content[]} content
 */
export function card({ title, summary, actions }, ...content) {
  const text = h("div", {}, h("h2", {}, title), summary && h("p", {}, summary));
  const head = h("div", { class: "card-head" }, text, actions && h("div", { class: "row" }, actions));
  return h("section", { class: "card" }, head, content);
}

/** @param {Content[]} content */
export function padded(...content) {
  return h("div", { class: "padded stack" }, content);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Tone} tone
 * @param {Content} text
 * @param {Content} [action]
 */
export function callout(tone, text, action) {
  return h("div", { class: `callout ${tone}` }, icon(tone === "good" ? "check" : "alert"), h("div", {}, text), action);
}

/**
 * @param {string} title
 * @param {string} advice
 * @param {Content} [action]
 */
export function emptyState(title, advice, action) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice), action);
}

/**
 * A main text with a lesser one below it.
 * @param {Content} main
 * @param {Content} detail
 */
export function twoLines(main, detail) {
  return [h("div", {}, main), detail && h("small", {}, detail)];
}

/** @param {string} text */
export function code(text) {
  return h("code", {}, text);
}

/**
 * A sentence from the server, which marks commands and keys with backticks.
 * @param {string} text
 */
export function serverText(text) {
  return h(
    "span",
    {},
    text.split("`").map((part, index) => (index % 2 ? code(part) : part)),
  );
}

/**
 * Labelled values. Those that are absent are left out.
 * @param {[string, Content][]} pairs
 */
export function facts(pairs) {
  const present = pairs.filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    present.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/** @param {{label: string, value: Content, detail?: Content}[]} figures */
export function tiles(figures) {
  const items = figures.map(({ label, value, detail }) =>
    h("div", { class: "card" }, h("dt", {}, label), h("dd", {}, h("strong", {}, value), h("small", {}, detail))),
  );
  return h("dl", { class: "tiles" }, items);
}

/**
 * A bar beside a figure that says the same in words.
 * @param {number} share From 0 to 1.
 * @param {Tone} [tone]
 */
export function meter(share, tone = "plain") {
  return withShare(h("span", { class: `meter ${tone}` }), share);
}

/**
 * The title of a page below another, which it links to.
 * @param {string} path
 * @param {string} parent
 * @param {string} title
 */
export function subpageTitle(path, parent, title) {
  return [h("a", { href: href(path) }, parent), h("span", { class: "slash", "aria-hidden": "true" }, " / "), title];
}

/**
 * Links between sibling pages.
 * @param {string} label
 * @param {[path: string, title: string][]} pages
 */
export function tabs(label, pages) {
  const links = pages.map(([path, title]) =>
    h("a", { href: href(path), "aria-current": path === currentPath() && "page" }, title),
  );
  return h("nav", { class: "tabs", "aria-label": label }, links);
}
