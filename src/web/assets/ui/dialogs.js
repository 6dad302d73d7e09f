// Modal dialogs. The browser's own element holds the focus and closes on Escape.

import { h, rememberFocus, uniqueId } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { button, iconButton } from "./buttons.js";
import { form } from "./forms.js";
import { callout } from "./parts.js";

/** @typedef {import("../lib/dom.js").Content} Content */
/** @typedef {import("./forms.js").Values} Values */

/**
 * @param {string} title
 * @param {Content} content
 * @param {"" | "wide"} [kind]
 */
export function openDialog(title, content, kind = "") {
  const heading = h("h2", { id: uniqueId() }, title);
  const dialog = h("dialog", { class: kind, "aria-labelledby": heading.id });
  const head = h(
    "div",
    { class: "row spread" },
    heading,
    iconButton("close", t("Close"), () => dialog.close()),
  );
  dialog.append(h("div", { class: "stack" }, head, content));
  const restoreFocus = rememberFocus(document.querySelector("main") ?? document.body);
  dialog.addEventListener("close", () => {
    dialog.remove();
    // The browser returns the focus to the button that opened the dialog, unless that has been drawn anew.
    if (document.activeElement === document.body) restoreFocus();
  });
  document.body.append(dialog);
  dialog.showModal();
  const firstField = dialog.querySelector("[autofocus]") ?? dialog.querySelector("input, select, textarea");
  if (firstField instanceof HTMLElement) firstField.focus();
  return dialog;
}

/**
 * A form that closes once its action has succeeded.
 * @param {{title: string, submit: string, kind?: string}} labels
 * @param {Content} fields
 * @param {(values: Values) => unknown} action
 */
export function formDialog({ title, submit, kind }, fields, action) {
  const beside = button(t("Cancel"), () => dialog.close());
  const content = form({ submit, kind, beside }, fields, async (values) => {
    await action(values);
    dialog.close();
  });
  const dialog = openDialog(title, content);
}

/**
 * Asks before something that cannot be undone.
 * @param {{title: string, consequence: string, submit: string, fields?: Content}} question
 * @param {(values: Values) => unknown} action
 */
export function confirmDialog({ title, consequence, submit, fields }, action) {
  formDialog({ title, submit, kind: "danger" }, [h("p", {}, consequence), fields], action);
}

/**
 * @param {string} name
 * @param {string} consequence
 * @param {() => unknown} action
 */
export function confirmDeletion(name, consequence, action) {
  confirmDialog({ title: t("Delete {name}?", { name }), consequence, submit: t("Delete") }, action);
}

/**
 * Shows a new token, which the server keeps only as a hash.
 * @param {string} title
 * @param {Content} snippets
 */
export function secretDialog(title, snippets) {
  const done = h(
    "div",
    { class: "row buttons" },
    button(t("Done"), () => dialog.close(), { kind: "primary" }),
  );
  const dialog = openDialog(
    title,
    [callout("warn", t("Copy the token now. It is not shown again.")), snippets, done],
    "wide",
  );
  // On Copy, where one Enter too many does no harm.
  dialog.querySelector("figure")?.querySelector("button")?.focus();
}
