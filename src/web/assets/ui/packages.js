// How packages and ecosystems are named, linked and chosen on every page.

import { h } from "../lib/dom.js";
import { ecosystemChoices } from "../lib/ecosystems.js";
import { t } from "../lib/language.js";
import { href } from "../lib/navigation.js";
import { field, fieldRow, input, select } from "./forms.js";
import { choiceFilter } from "./table.js";

/**
 * @param {string} ecosystem
 * @param {string} name
 * @param {string | null} [version]
 */
export function packageLink(ecosystem, name, version) {
  const link = h("a", { href: href("admin/cache/package", { ecosystem, name }) }, name);
  return [link, version && h("span", { class: "muted" }, version)];
}

export function ecosystemFilter() {
  return choiceFilter("ecosystem", t("Ecosystem"), [["", t("All ecosystems")], ...ecosystemChoices()]);
}

/** @param {string} [chosen] */
export function ecosystemField(chosen) {
  return field(t("Ecosystem"), select("ecosystem", ecosystemChoices(), chosen));
}

/**
 * Fields named `ecosystem`, `package` and `version`.
 * @param {{ecosystem?: string, package?: string, version?: string}} release
 */
export function releaseFields(release) {
  return fieldRow(
    ecosystemField(release.ecosystem),
    field(t("Package"), input("package", { value: release.package, required: true })),
    field(t("Version"), input("version", { value: release.version, placeholder: t("Optional") })),
  );
}

export function reasonField() {
  return field(
    t("Reason"),
    input("reason", { required: true, minlength: 3, maxlength: 512 }),
    t("Kept in the audit log."),
  );
}
