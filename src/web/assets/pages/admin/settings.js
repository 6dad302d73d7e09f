// The settings that can be changed while the server runs, and a view of all the others.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { t } from "../../lib/language.js";
import { canWrite } from "../../lib/session.js";
import { notify, writeButton } from "../../ui/buttons.js";
import { field, form, input, select } from "../../ui/forms.js";
import { card, code, padded, pageHead } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { table } from "../../ui/table.js";

/**
 * @typedef {{effective: object, sources: Record<string, string>, overrides: Record<string, string>}} Settings
 * @typedef {[key: string, label: string, choices?: import("../../ui/forms.js").Choices]} Entry
 * @typedef {{title: string, summary?: string, entries: Entry[]}} Section
 */

/** @returns {Section[]} */
function sections() {
  /** @type {import("../../ui/forms.js").Choices} */
  const modes = [["block", t("Block")], ["warn", t("Warning only")]];
  return [
    {
      title: t("Cache"),
      summary: t("Write lengths of time as 90s, 5m, 12h or 7d."),
      entries: [
        ["cache.max_size_gb", t("Size limit in GiB")],
        ["cache.lru_threshold", t("Evict above, in percent")],
        ["cache.ttl_index", t("Indexes stay fresh for")],
      ],
    },
    {
      title: t("Supply chain"),
      entries: [
        ["supply_chain.min_release_age_enabled", t("Hold young releases")],
        ["supply_chain.min_release_age.default", t("Minimum release age")],
        ["supply_chain.mode", t("On a young release"), modes],
        ["supply_chain.blocklist.enabled", t("Malware list")],
        ["supply_chain.blocklist.sync_interval", t("Sync it every")],
        ["supply_chain.blocklist.mode", t("On malware"), modes],
        ["supply_chain.tamper_detection.enabled", t("Detect changed files")],
        ["supply_chain.freeze_date", t("Nothing published after")],
        ["supply_chain.tamper_detection.mode", t("On a changed file"), modes],
      ],
    },
    {
      title: t("Access and logs"),
      entries: [
        ["auth.require_for_proxy", t("Installs need a token")],
        ["auth.token_ttl", t("A sign-in lasts")],
        ["access_log.retention_days", t("Days of requests to keep")],
        ["server.log_level", t("Log level"), ["debug", "info", "warn", "error"].map((level) => [level, level])],
      ],
    },
  ];
}

export default function settingsPage() {
  /** @type {import("../../ui/region.js").Region} */
  const content = region(() => get("admin/settings"), (settings) => [
    sections().map((section) => sectionCard(section, settings, content.reload)),
    allSettings(settings, content.reload),
  ]);
  return [pageHead(t("Settings"), t("Changes apply at once, and take precedence over the config file.")), content];
}

/**
 * @param {Section} section
 * @param {Settings} settings
 * @param {() => unknown} reload
 */
function sectionCard({ title, summary, entries }, settings, reload) {
  const fields = h("div", { class: "setting-grid" }, entries.map((entry) => settingField(entry, settings)));
  /** @param {Record<string, string>} values */
  async function save(values) {
    const changed = Object.entries(values).filter(([key, text]) => text !== textOf(valueAt(settings, key)));
    await change(changed.map(([key, text]) => [key, parse(text, valueAt(settings, key))]));
    await reload();
  }
  return card({ title, summary }, padded(canWrite() ? form({ submit: t("Save"), kind: "" }, fields, save) : fields));
}

/**
 * @param {Entry} entry
 * @param {Settings} settings
 */
function settingField([key, label, choices], settings) {
  const value = valueAt(settings, key);
  if (typeof value === "boolean") choices = [["true", t("On")], ["false", t("Off")]];
  const type = typeof value === "number" ? "number" : "text";
  const control = choices ? select(key, choices, textOf(value)) : input(key, { type, step: "any", value: textOf(value), placeholder: t("Not set") });
  const source = settings.overrides[key];
  control.disabled = !canWrite() || Boolean(source);
  return field(label, control, source && t("Set by {source}", { source }));
}

/**
 * @param {Settings} settings
 * @param {() => unknown} reload
 */
function allSettings(settings, reload) {
  /** @type {Record<string, string>} */
  const names = { default: t("Default"), file: t("Config file"), api: t("Admin") };
  const rows = table(Object.entries(settings.sources), [
    [t("Key"), ([key]) => code(key), "main"],
    [t("Value"), ([key]) => code(textOf(valueAt(settings, key))), "text"],
    [t("Source"), ([key, source]) => settings.overrides[key] ?? names[source]],
    [t("Actions"), ([key, source]) => source === "api" && writeButton(t("Reset"), () => change([[key, null]]).then(reload)), "actions"],
  ]);
  return h("details", { class: "card folded", open: Boolean(document.querySelector(".folded[open]")) }, h("summary", {}, t("All settings and their sources")), rows);
}

/**
 * A null gives a key back to the config file or its default.
 * @param {[key: string, value: unknown][]} changes
 */
async function change(changes) {
  const patch = {};
  for (const [key, value] of changes) {
    const path = key.split(".");
    const parent = path.slice(0, -1).reduce((/** @type {any} */ node, name) => (node[name] ??= {}), patch);
    parent[path[path.length - 1]] = value;
  }
  await send("PUT", "admin/settings", patch);
  notify(t("Saved"));
}

/**
 * @param {Settings} settings
 * @param {string} key
 * @returns {unknown}
 */
function valueAt(settings, key) {
  return key.split(".").reduce((/** @type {any} */ node, name) => node?.[name], settings.effective) ?? "";
}

/** @param {unknown} value */
function textOf(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * @param {string} text
 * @param {unknown} old Tells the setting's type.
 */
function parse(text, old) {
  if (text === "") return null;
  if (typeof old === "boolean") return text === "true";
  return typeof old === "number" ? Number(text) : text;
}
