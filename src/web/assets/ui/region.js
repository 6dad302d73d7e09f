// A part of a page that loads its own data, and so has its own loading and error states.

import { fill, h, rememberFocus } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { button, messageOf } from "./buttons.js";
import { callout } from "./parts.js";

/** @typedef {HTMLElement & {reload: () => Promise<void>}} Region */

/**
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => import("../lib/dom.js").Content} draw
 * @param {(data: Data | undefined) => number | false | undefined} [refreshAfter] Seconds until it loads again by itself, if ever.
 * @returns {Region}
 */
export function region(load, draw, refreshAfter = () => false) {
  const skeleton = h("div", { class: "skeleton", role: "status", "aria-label": t("Loading") }, h("i"), h("i"), h("i"));
  const element = h("div", { class: "region" }, skeleton);
  let latest = 0;
  let timer = 0;
  let shown = "";

  async function reload(isRefresh = false) {
    const attempt = ++latest;
    clearTimeout(timer);
    if (!isRefresh) element.ariaBusy = "true";
    let data;
    try {
      data = await load();
      if (attempt !== latest) return;
      const text = JSON.stringify(data);
      if (!isRefresh || text !== shown) {
        const restoreFocus = rememberFocus(element);
        fill(element, draw(data));
        restoreFocus();
      }
      shown = text;
    } catch (error) {
      if (attempt !== latest) return;
      fill(element, failure(error, reload));
      shown = "";
    }
    element.ariaBusy = null;
    const seconds = refreshAfter(data);
    if (seconds) refreshIn(seconds);
  }

  /** @param {number} seconds */
  function refreshIn(seconds) {
    timer = setTimeout(() => {
      if (!element.isConnected) return;
      // What lies behind a dialog holds still.
      if (document.hidden || document.querySelector("dialog[open]") !== element.closest("dialog")) refreshIn(1);
      else reload(true);
    }, seconds * 1000);
  }

  reload();
  return Object.assign(element, { reload: () => reload() });
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failure(error, retry) {
  const element = callout("bad", messageOf(error), button(t("Try again"), retry));
  element.role = "alert";
  return element;
}
