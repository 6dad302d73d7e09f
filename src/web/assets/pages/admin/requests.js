// The request log: filtered, followed live, and with the reasons for each outcome.

import { download, get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { titleOf } from "../../lib/ecosystems.js";
import { bytes, exactTime, logTime, milliseconds } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { currentQuery, href, updateQuery } from "../../lib/navigation.js";
import { button, downloadButton } from "../../ui/buttons.js";
import { openDialog } from "../../ui/dialogs.js";
import { checkbox } from "../../ui/forms.js";
import { ecosystemFilter, packageLink } from "../../ui/packages.js";
import { badge, callout, code, emptyState, facts, pageHead } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { choiceFilter, listing, searchFilter } from "../../ui/table.js";

/**
 * @typedef {object} Logged
 * @property {number} id
 * @property {string} request_id
 * @property {string} created_at
 * @property {string} adapter_type
 * @property {string} method
 * @property {string} cache_key
 * @property {string} package_name
 * @property {string} version
 * @property {"hit" | "miss" | "stale" | "revalidated"} cache_result
 * @property {string} upstream
 * @property {number} latency_ms
 * @property {number} status_code
 * @property {number} bytes_sent
 * @property {boolean} delivered
 * @property {string} client_ip
 * @property {string | null} code
 * @property {string | null} cause
 */

const FOLLOW_SECONDS = 1;

export default function requests() {
  const follow = checkbox("live", t("Follow live"), Boolean(currentQuery().live));
  follow.addEventListener("change", () => {
    updateQuery({ live: !currentQuery().live });
    log.reload();
  });
  /** @type {import("../../ui/table.js").Column<Logged>[]} */
  const columns = [
    [t("Time"), (row) => logTime(row.created_at)],
    [t("Result"), outcome],
    [t("Request"), subject, "main"],
    [t("Ecosystem"), (row) => titleOf(row.adapter_type)],
    [t("Client"), (row) => row.client_ip],
    [t("Size"), (row) => bytes(row.bytes_sent), "number"],
    [t("Took"), (row) => milliseconds(row.latency_ms), "number"],
  ];
  const results = choiceFilter("result", t("Result"), [
    ["", t("All results")],
    ["hit", t("Hit")],
    ["miss", t("Miss")],
    ["failed", t("Failed")],
  ]);
  const toPortal = h("a", { class: "button", href: href("") }, t("Get the client settings"));
  const log = listing({
    load: (query) => get("admin/logs", query),
    filters: [searchFilter(t("Package, path or request ID")), ecosystemFilter(), results],
    actions: follow,
    columns,
    empty: emptyState(
      t("No requests yet"),
      t("Point a package manager here, and its traffic appears within seconds."),
      toPortal,
    ),
    refreshAfter: () => Boolean(currentQuery().live) && FOLLOW_SECONDS,
  });
  const save = downloadButton(t("Export CSV"), () =>
    download("admin/logs/export", log.chosen(), "depsilo-requests.csv"),
  );
  return [
    pageHead(t("Requests"), t("What clients asked for. Open a request to see why it went as it did."), save),
    h("div", { class: "card" }, log),
  ];
}

/** @param {Logged} row */
function subject(row) {
  const name = button(row.package_name || row.cache_key || "/", () => explain(row.id), { kind: "link" });
  const cause = row.code !== "NOT_FOUND" && row.cause;
  return [
    name,
    row.version && h("span", { class: "muted" }, row.version),
    cause && h("small", { class: "clamped" }, cause),
  ];
}

/** @param {Logged} row */
function outcome({ status_code: status, delivered, cache_result: result }) {
  if (!delivered) return badge("bad", t("Cut short"));
  if (status === 403 || status === 451) return badge("bad", t("Blocked"));
  if (status === 404) return badge("plain", t("Not found"));
  if (status >= 400) return badge("bad", t("Failed"));
  if (result === "stale") return badge("warn", t("Stale"));
  return result === "miss" ? badge("info", t("Miss")) : badge("good", t("Hit"));
}

/** @param {number} id */
function explain(id) {
  openDialog(
    t("Request"),
    region(() => get(`admin/logs/${id}`), details),
    "wide",
  );
}

/** @param {Logged & {cache_reason: string}} row */
function details(row) {
  const release = { ecosystem: row.adapter_type, package: row.package_name, version: row.version };
  const isBlocked = row.status_code === 403 || row.status_code === 451;
  const toPolicy =
    isBlocked && h("a", { class: "button small", href: href("admin/policy", release) }, t("Open in Policy"));
  return [
    row.cause && callout(row.status_code < 400 && row.delivered ? "warn" : "bad", row.cause, toPolicy),
    facts([
      [t("Result"), [outcome(row), " ", code(`${row.status_code} ${row.code ?? ""}`)]],
      [t("Cache"), row.cache_reason],
      [t("Package"), row.package_name && packageLink(row.adapter_type, row.package_name, row.version)],
      [t("Ecosystem"), titleOf(row.adapter_type)],
      [t("Path"), code(`${row.method} ${row.cache_key}`)],
      [t("Upstream"), row.upstream],
      [t("Client"), row.client_ip],
      [t("Time"), exactTime(row.created_at)],
      [t("Took"), milliseconds(row.latency_ms)],
      [t("Size"), bytes(row.bytes_sent)],
      [t("Request ID"), code(row.request_id)],
    ]),
  ];
}
