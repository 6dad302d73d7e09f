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
  const modes = [
    ["block", t("Block")],
    ["warn", t("Warning only")],
  ];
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
        ["supply_chain.allow", t("Allowed at any age, one a line")],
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
  const content = region(
    () => get("admin/settings"),
    (settings) => [editor(settings, content.reload), allSettings(settings, content.reload)],
  );
  return [pageHead(t("Settings"), t("Changes apply at once, and take precedence over the config file.")), content];
}

/**
 * @param {Settings} settings
 * @param {() => unknown} reload
 */
function editor(settings, reload) {
  const cards = sections().map(({ entries, ...head }) =>
    card(
      head,
      padded(
        h(
          "div",
          { class: "setting-grid" },
          entries.map((entry) => settingField(entry, settings)),
        ),
      ),
    ),
  );
  if (!canWrite()) return cards;
  return form({ submit: t("Save") }, cards, async (values) => {
    const changed = Object.entries(values).filter(([key, text]) => text !== textOf(valueAt(settings, key)));
    await change(changed.map(([key, text]) => [key, parse(text, valueAt(settings, key))]));
    await reload();
  });
}

/**
 * @param {Entry} entry
 * @param {Settings} settings
 */
function settingField([key, label, choices], settings) {
  const value = valueAt(settings, key);
  const control = choices ? select(key, choices, textOf(value)) : controlFor(key, value);
  const source = settings.overrides[key];
  control.disabled = !canWrite() || Boolean(source);
  return field(label, control, source && t("Set by {source}", { source }));
}

/**
 * @param {string} key
 * @param {unknown} value
 */
function controlFor(key, value) {
  if (typeof value === "boolean")
    return select(
      key,
      [
        ["true", t("On")],
        ["false", t("Off")],
      ],
      textOf(value),
    );
  if (Array.isArray(value))
    return h("textarea", { name: key, rows: 2, spellcheck: "false", placeholder: "npm:@corp/*" }, textOf(value));
  return input(key, {
    type: typeof value === "number" ? "number" : "text",
    step: "any",
    value: textOf(value),
    placeholder: t("Not set"),
  });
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
    [
      t("Actions"),
      ([key, source]) => source === "api" && writeButton(t("Reset"), () => change([[key, null]]).then(reload)),
      "actions",
    ],
  ]);
  return h(
    "details",
    { class: "card folded", open: Boolean(document.querySelector(".folded[open]")) },
    h("summary", {}, t("All settings and their sources")),
    rows,
  );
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

/**
 * @param {unknown} value
 * @returns {string}
 */
function textOf(value) {
  if (Array.isArray(value)) return value.map(textOf).join("\n");
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * @param {string} text
 * @param {unknown} old Tells the setting's type.
 */
function parse(text, old) {
  if (Array.isArray(old)) return text.split(/\s*\n\s*/).filter(Boolean);
  if (text === "") return null;
  if (typeof old === "boolean") return text === "true";
  return typeof old === "number" ? Number(text) : text;
}
