// Where alerts are sent.

import { get, save, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { relativeTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { notify, writeButton } from "../../ui/buttons.js";
import { confirmDeletion, formDialog } from "../../ui/dialogs.js";
import { checkbox, field, fieldRow, input, select } from "../../ui/forms.js";
import { badge, emptyState, pageHead, twoLines } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { table } from "../../ui/table.js";

/**
 * @typedef {{name: string, platform: string, url: string, events: string, cooldown_minutes: number, enabled: boolean}} Settings
 * @typedef {Settings & {id: number, source: string, last_sent_at: string | null, last_error: string | null}} Webhook
 * @typedef {() => unknown} Reload
 */

/** @type {Settings} */
const BLANK = { name: "", platform: "slack", url: "", events: "*", cooldown_minutes: 30, enabled: true };
// Delivery happens in the background, so its outcome arrives later.
const REFRESH_SECONDS = 3;

/** @returns {Record<string, string>} */
function platforms() {
  return { slack: "Slack", dingtalk: t("DingTalk"), wecom: t("WeCom"), feishu: t("Feishu"), generic: t("Plain JSON") };
}

/** @returns {Record<string, string>} */
function events() {
  return {
    malware_blocked: t("Malware blocked"),
    malware_warned: t("Malware served in warn mode"),
    malware_exposed: t("A fetched release is malware"),
    tamper_detected: t("A published file changed"),
    quarantine_blocked: t("Young release refused"),
    quarantine_warned: t("Young release served in warn mode"),
    rule_blocked: t("Refused by a rule"),
    reserved_blocked: t("Reserved name refused"),
    upstream_down: t("Upstream down"),
    disk_high: t("Disk nearly full"),
  };
}

export default function webhooks() {
  const reload = () => list.reload();
  /** @type {import("../../ui/region.js").Region} */
  const list = region(
    () => get("admin/webhooks"),
    (rows) => webhookTable(rows, reload),
    () => REFRESH_SECONDS,
  );
  const add = writeButton(t("Add webhook"), () => edit(BLANK, reload), { kind: "primary", icon: "plus" });
  return [
    pageHead(t("Webhooks"), t("Tell a chat channel or a service when something needs a person."), add),
    h("div", { class: "card" }, list),
  ];
}

/**
 * @param {Webhook[]} rows
 * @param {Reload} reload
 */
function webhookTable(rows, reload) {
  /** @param {Webhook} row */
  const actions = (row) => [
    writeButton(t("Test"), () =>
      send("POST", `admin/webhooks/${row.id}/test`).then(() => notify(t("A test message is on its way"))),
    ),
    row.source === "api" && [
      writeButton(t("Edit"), () => edit(row, reload)),
      writeButton(t("Delete"), () => remove(row, reload), { kind: "destructive" }),
    ],
  ];
  /** @param {Webhook} row */
  const name = (row) => [h("strong", {}, row.name), row.source !== "api" && badge("plain", t("Config file"))];
  return table(
    rows,
    [
      // The rest of the URL is its secret, and screens get shared.
      [
        t("Name"),
        (row) => twoLines(name(row), `${platforms()[row.platform] ?? row.platform} · ${row.url.split("/")[2]}`),
        "main",
      ],
      [
        t("Events"),
        (row) =>
          row.events === "*"
            ? t("All events")
            : row.events
                .split(",")
                .map((kind) => events()[kind] ?? kind)
                .join(", "),
        "text",
      ],
      [t("Status"), status, "text"],
      [t("Last sent"), (row) => relativeTime(row.last_sent_at)],
      [t("Actions"), actions, "actions"],
    ],
    emptyState(t("No webhooks"), t("Add one to hear of blocked malware, upstream outages and a filling disk.")),
  );
}

/** @param {Webhook} row */
function status({ enabled, last_error: error }) {
  if (!enabled) return badge("plain", t("Off"));
  return error ? twoLines(badge("bad", t("Failing")), error) : badge("good", t("On"));
}

/**
 * @param {Settings & {id?: number}} webhook
 * @param {Reload} reload
 */
function edit(webhook, reload) {
  const kinds = Object.entries(events());
  const isChosen = (/** @type {string} */ kind) => webhook.events === "*" || webhook.events.split(",").includes(kind);
  const fields = [
    fieldRow(
      field(t("Name"), input("name", { value: webhook.name, required: true })),
      field(t("Platform"), select("platform", Object.entries(platforms()), webhook.platform)),
    ),
    field(t("URL"), input("url", { type: "url", value: webhook.url, required: true })),
    h(
      "fieldset",
      {},
      h("legend", {}, t("Events")),
      kinds.map(([kind, label]) => checkbox(kind, label, isChosen(kind))),
    ),
    field(
      t("Minutes between repeats"),
      input("cooldown", { type: "number", min: 0, value: webhook.cooldown_minutes, required: true }),
    ),
    checkbox("enabled", t("Send messages"), webhook.enabled),
  ];
  formDialog({ title: webhook.name || t("Add webhook"), submit: t("Save") }, fields, async (values) => {
    const chosen = kinds.map(([kind]) => kind).filter((kind) => values[kind]);
    if (chosen.length === 0) throw new Error(t("Choose at least one event."));
    const { name, platform, url } = values;
    const events = chosen.length === kinds.length ? "*" : chosen.join(",");
    const body = {
      name,
      platform,
      url,
      events,
      cooldown_minutes: Number(values.cooldown),
      enabled: Boolean(values.enabled),
    };
    await save("admin/webhooks", webhook.id, body);
    await reload();
  });
}

/**
 * @param {Webhook} webhook
 * @param {Reload} reload
 */
function remove({ id, name }, reload) {
  confirmDeletion(name, t("It gets no more messages."), () => send("DELETE", `admin/webhooks/${id}`).then(reload));
}
