// Labelled controls, and forms that show the server's refusal in place.

import { fill, h, uniqueId } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { messageOf } from "./buttons.js";
import { callout, serverText } from "./parts.js";

/** @typedef {import("../lib/dom.js").Content} Content */
/** @typedef {import("../lib/dom.js").Attributes} Attributes */
/** @typedef {[value: string, label: string][]} Choices */
/** @typedef {Record<string, string>} Values */

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Content} [hint]
 */
export function field(label, control, hint) {
  control.id = uniqueId();
  const help = hint ? h("small", { id: uniqueId() }, hint) : null;
  if (help) control.setAttribute("aria-describedby", help.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, help);
}

/** @param {Content[]} fields */
export function fieldRow(...fields) {
  return h("div", { class: "field-row" }, fields);
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function input(name, attributes = {}) {
  return h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/**
 * @param {string} label
 * @param {boolean} required
 */
export function newPasswordField(label, required) {
  const control = input("password", { type: "password", autocomplete: "new-password", minlength: 12, required });
  return field(label, control, t("12 or more characters that mix three of a–z, A–Z, digits and symbols; or any 20."));
}

/**
 * @param {string} name
 * @param {Choices} choices
 * @param {string} [chosen]
 */
export function select(name, choices, chosen) {
  return h(
    "select",
    { name },
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/**
 * Its value is "on" when ticked, and absent otherwise.
 * @param {string} name
 * @param {string} label
 * @param {boolean} checked
 */
export function checkbox(name, label, checked) {
  return h("label", { class: "checkbox" }, h("input", { type: "checkbox", name, checked }), label);
}

/**
 * Radio buttons drawn as one strip, or with `kind` "chips" as a wrapping list.
 * @param {{label: string, choices: Choices, chosen: string, kind?: string}} group
 * @param {(value: string) => unknown} onChoice
 */
export function segments({ label, choices, chosen, kind = "segments" }, onChoice) {
  const name = uniqueId();
  const options = choices.map(([value, text]) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name, checked: value === chosen, onchange: () => onChoice(value) }),
      text,
    ),
  );
  return h("div", { class: kind, role: "radiogroup", "aria-label": label }, options);
}

/**
 * @param {{submit: string, kind?: string, beside?: Content}} buttons
 * @param {Content} fields
 * @param {(values: Values) => unknown} action
 */
export function form({ submit, kind = "primary", beside }, fields, action) {
  const problem = h("div", { role: "alert" });
  const submitButton = h("button", { class: `button ${kind}` }, submit);

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (submitButton.ariaBusy) return;
    submitButton.ariaBusy = "true";
    fill(problem);
    try {
      await action(valuesOf(element));
    } catch (error) {
      fill(problem, callout("bad", serverText(messageOf(error))));
      problem.scrollIntoView({ block: "center" });
    }
    submitButton.ariaBusy = null;
  }
  const buttons = h("div", { class: "row buttons" }, beside, submitButton);
  const element = h("form", { class: "stack", onsubmit }, fields, problem, buttons);
  return element;
}

/**
 * A form's values. Pasted text often brings spaces with it, which only a password may keep.
 * @param {HTMLFormElement} element
 * @returns {Values}
 */
function valuesOf(element) {
  const entries = [...new FormData(element)];
  return Object.fromEntries(
    entries.map(([name, value]) => [name, name.includes("password") ? `${value}` : `${value}`.trim()]),
  );
}
