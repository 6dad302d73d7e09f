// Buttons, and the passing notice that tells how an action went.

import { h } from "../lib/dom.js";
import { canWrite } from "../lib/session.js";
import { icon } from "./icons.js";

/** @typedef {{kind?: string, icon?: import("./icons.js").IconName}} Look */

const NOTICE_MS = 4000;

/**
 * A button that ignores clicks while its action runs, and reports the action's failure.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Look} [look]
 */
export function button(label, action, { kind = "", icon: name } = {}) {
  const onclick = async () => {
    // Disabling the button would take the keyboard's focus away from it.
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      notify(messageOf(error), "bad");
    }
    element.ariaBusy = null;
  };
  const element = h("button", { class: `button ${kind}`, type: "button", onclick }, name && icon(name), label);
  return element;
}

/**
 * A button that changes something, and so does not exist for a readonly user.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Look} [look]
 */
export function writeButton(label, action, look) {
  return canWrite() && button(label, action, look);
}

/**
 * A button that saves an answer of the API as a file.
 * @param {string} label
 * @param {() => Promise<void>} save
 */
export function downloadButton(label, save) {
  return button(label, save, { icon: "download" });
}

/**
 * @param {import("./icons.js").IconName} name
 * @param {string} label
 * @param {() => unknown} action
 */
export function iconButton(name, label, action) {
  const element = button("", action, { kind: "quiet square", icon: name });
  element.title = element.ariaLabel = label;
  return element;
}

/**
 * @param {string} message
 * @param {"good" | "bad"} [tone]
 */
export function notify(message, tone = "good") {
  const symbol = icon(tone === "good" ? "check" : "alert");
  const notice = h("div", { class: `toast ${tone}`, role: "alert" }, symbol, message);
  document.querySelector(".toast")?.remove();
  // An open dialog covers everything outside it.
  (document.querySelector("dialog[open]") ?? document.body).append(notice);
  setTimeout(() => notice.remove(), tone === "good" ? NOTICE_MS : 3 * NOTICE_MS);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
