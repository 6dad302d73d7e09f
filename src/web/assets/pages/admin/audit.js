// What administrators changed and what policy decided.

import { download, get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { titleOf } from "../../lib/ecosystems.js";
import { count, logTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { currentQuery } from "../../lib/navigation.js";
import { downloadButton } from "../../ui/buttons.js";
import { input } from "../../ui/forms.js";
import { ecosystemFilter } from "../../ui/packages.js";
import { badge, emptyState, pageHead, twoLines } from "../../ui/parts.js";
import { choiceFilter, listing, searchFilter } from "../../ui/table.js";

/**
 * @typedef {Record<"last_at" | "kind" | "action" | "actor" | "ecosystem" | "package_name" | "version" | "reason" | "client_ip", string>} Texts
 * @typedef {Texts & {count: number}} AuditRecord
 */

export default function audit() {
  /** @type {import("../../ui/table.js").Column<AuditRecord>[]} */
  const columns = [
    [t("Time"), (row) => logTime(row.last_at)],
    [t("Action"), action],
    [t("Details"), (row) => (row.package_name ? twoLines(release(row), row.reason) : row.reason), "main"],
    [t("By"), (row) => (row.actor ? twoLines(row.actor, row.client_ip) : row.client_ip)],
  ];
  const kinds = choiceFilter("kind", t("Kind"), [
    ["", t("All records")],
    ["admin", t("Admin changes")],
    ["policy", t("Policy decisions")],
  ]);
  const records = listing({
    load: (query) => get("admin/audit-logs", query),
    filters: [searchFilter(t("Search records")), kinds, ecosystemFilter(), dayFilter("end", t("Up to"))],
    columns,
    empty: emptyState(t("Nothing recorded yet"), t("Every admin change and every refusal by policy is kept here.")),
  });
  const save = downloadButton(t("Export CSV"), () =>
    download("admin/audit-logs/export", records.chosen(), "depsilo-audit.csv"),
  );
  return [
    pageHead(t("Audit"), t("Every admin change and every refusal by policy is kept here."), save),
    h("div", { class: "card" }, records),
  ];
}

/**
 * @param {string} name
 * @param {string} label
 */
function dayFilter(name, label) {
  const control = input(name, { type: "date", value: currentQuery()[name] });
  h("label", {}, label, control);
  return control;
}

/** @param {AuditRecord} row */
function action(row) {
  const name =
    row.kind === "policy" ? badge(/blocked|detected/.test(row.action) ? "bad" : "warn", row.action) : call(row.action);
  return [name, row.count > 1 && h("span", { class: "muted" }, ` ×${count(row.count)}`)];
}

/** @param {string} text A method and a path, which can be long. */
function call(text) {
  return h("code", { class: "shortened", title: text }, text);
}

/** @param {AuditRecord} row */
function release(row) {
  return [
    h("strong", {}, row.package_name),
    h("span", { class: "muted" }, [row.version, titleOf(row.ecosystem)].filter(Boolean).join(" · ")),
  ];
}
