// Translations. The English text is the key; zh-CN.json maps it to Simplified Chinese.

const CHOICE = "depsilo.language";

/** @type {Record<string, string>} */
let chinese = {};

export function language() {
  return (localStorage.getItem(CHOICE) ?? navigator.language).startsWith("zh") ? "zh-CN" : "en";
}

export function switchLanguage() {
  localStorage.setItem(CHOICE, language() === "en" ? "zh-CN" : "en");
}

export async function loadLanguage() {
  document.documentElement.lang = language();
  if (language() === "en" || Object.keys(chinese).length > 0) return;
  chinese = await (await fetch(new URL("../zh-CN.json", import.meta.url))).json();
}

/**
 * Translates a text and fills in its `{names}`. Pass a literal, so that the test of translations finds it.
 * @param {string} english
 * @param {Record<string, string | number>} [values]
 */
export function t(english, values = {}) {
  const text = language() === "en" ? english : (chinese[english] ?? english);
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(language()));
}
