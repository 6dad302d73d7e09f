// Builds elements. A string only ever becomes a text node, so no text can become markup.

/** @typedef {Node | string | false | null | undefined | Contents} Content */
/** @typedef {Content[]} Contents */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * An HTML element. An attribute named `on...` is a listener; one that is false or absent is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Contents} children
 */
export function h(tag, attributes = {}, ...children) {
  return assemble(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Contents} children
 */
export function svg(tag, attributes, ...children) {
  return assemble(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {Contents} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/**
 * Sets a custom property for the style sheets: the Content-Security-Policy forbids `style` attributes.
 * @param {HTMLElement} element
 * @param {number} share From 0 to 1.
 */
export function withShare(element, share) {
  element.style.setProperty("--share", `${Math.min(share || 0, 1) * 100}%`);
  return element;
}

/**
 * Notes which of an element's controls has the focus. The function returned focuses the control that is in that place
 * then, so that someone at the keyboard keeps their place when the content is drawn anew.
 * @param {Element} scope
 */
export function rememberFocus(scope) {
  const controls = () => [...scope.querySelectorAll("a, button, input, select, textarea, summary, [tabindex]")];
  const position = controls().findIndex((control) => control === document.activeElement);
  return () => {
    const successor = controls()[Math.min(position, controls().length - 1)];
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  };
}

let lastId = 0;

export function uniqueId() {
  return `id-${++lastId}`;
}

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {Contents} children
 */
function assemble(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value || value === 0 || value === "") element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, children);
  return element;
}

/**
 * @param {Content} content
 * @returns {(Node | string)[]}
 */
function nodes(content) {
  if (Array.isArray(content)) return content.flatMap(nodes);
  return content ? [content] : [];
}
