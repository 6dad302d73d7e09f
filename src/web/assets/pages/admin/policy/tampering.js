// Files whose bytes are no longer those first seen under their name.

import { send } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { titleOf } from "../../../lib/ecosystems.js";
import { relativeTime } from "../../../lib/format.js";
import { t } from "../../../lib/language.js";
import { writeButton } from "../../../ui/buttons.js";
import { confirmDialog } from "../../../ui/dialogs.js";
import { packageLink, reasonField } from "../../../ui/packages.js";
import { code, emptyState, facts, twoLines } from "../../../ui/parts.js";
import { policyHead, policyList } from "../../../ui/policy.js";
import { listing } from "../../../ui/table.js";

/**
 * @typedef {Record<"key" | "first_sha256" | "first_seen_at" | "sha256" | "upstream" | "detected_at", string>} Change
 * @typedef {import("../../../ui/policy.js").Release & Change & {id: number}} Alert
 */

export default function tampering() {
  /** @type {() => unknown} */
  const reload = () => alerts.reload();
  /** @param {Alert} alert */
  const actions = (alert) => [
    writeButton(t("Dismiss"), () => dismiss(alert, reload)),
    writeButton(t("Accept"), () => accept(alert, reload), { kind: "destructive" }),
  ];
  /** @type {import("../../../ui/table.js").Column<Alert>[]} */
  const columns = [
    [t("Release"), (row) => twoLines(packageLink(row.ecosystem, row.package, row.version), row.key), "main"],
    [t("Ecosystem"), (row) => titleOf(row.ecosystem)],
    [t("Upstream"), (row) => row.upstream],
    [t("First seen"), (row) => relativeTime(row.first_seen_at)],
    [t("Changed"), (row) => relativeTime(row.detected_at)],
    [t("Actions"), actions, "actions"],
  ];
  const empty = emptyState(
    t("No changed files"),
    t("Every file still has the bytes that it had when it was first seen."),
  );
  const alerts = listing({ load: (query) => policyList("admin/tamper/alerts", query), columns, empty });
  return [
    policyHead(t("A published file must never change. One that does is refused until you decide.")),
    h("div", { class: "card" }, alerts),
  ];
}

/**
 * @param {Alert} alert
 * @param {() => unknown} reload
 */
function accept({ id, first_sha256: first, sha256 }, reload) {
  const fields = [
    facts([
      [t("First seen"), code(first)],
      [t("Now"), code(sha256)],
    ]),
    reasonField(),
  ];
  confirmDialog(
    {
      title: t("Accept the new bytes?"),
      consequence: t("Clients get the file with the new SHA-256 from now on."),
      submit: t("Accept"),
      fields,
    },
    ({ reason }) => send("POST", `admin/tamper/alerts/${id}/accept`, { reason, sha256 }).then(reload),
  );
}

/**
 * @param {Alert} alert
 * @param {() => unknown} reload
 */
function dismiss({ id }, reload) {
  const consequence = t("The changed bytes stay refused, and raise a new alert if they come again.");
  confirmDialog(
    { title: t("Dismiss the alert?"), consequence, submit: t("Dismiss"), fields: reasonField() },
    (values) => send("DELETE", `admin/tamper/alerts/${id}`, values).then(reload),
  );
}
