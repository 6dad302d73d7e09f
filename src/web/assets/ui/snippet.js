// Text to be copied: settings, commands and tokens.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { button } from "./buttons.js";
import { icon } from "./icons.js";

const COPIED_MS = 2000;

/**
 * @param {string} caption
 * @param {string} text
 */
export function snippet(caption, text) {
  const block = h("pre", {}, text.trimEnd());
  const copyButton = button(t("Copy"), copyText, { kind: "quiet small", icon: "copy" });
  copyButton.ariaLive = "polite";

  async function copyText() {
    await copy(block);
    fill(copyButton, icon("check"), t("Copied"));
    setTimeout(() => fill(copyButton, icon("copy"), t("Copy")), COPIED_MS);
  }
  return h("figure", { class: "snippet" }, h("figcaption", {}, h("span", {}, caption), copyButton), block);
}

/** @param {HTMLElement} block */
async function copy(block) {
  if (navigator.clipboard) return navigator.clipboard.writeText(block.textContent);
  // On a plain-HTTP address other than localhost, browsers have no clipboard API.
  getSelection()?.selectAllChildren(block);
  if (!document.execCommand("copy")) throw new Error(t("The text is selected: copy it with the keyboard."));
  getSelection()?.removeAllRanges();
}
