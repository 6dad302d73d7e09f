// One package: what policy says of it, its advisories, and its cached files.

import { get, getIfFound, send } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { titleOf } from "../../../lib/ecosystems.js";
import { bytes, count, NONE, relativeTime } from "../../../lib/format.js";
import { t } from "../../../lib/language.js";
import { currentQuery, href, navigate, redraw } from "../../../lib/navigation.js";
import { notify, writeButton } from "../../../ui/buttons.js";
import { confirmDeletion } from "../../../ui/dialogs.js";
import { badge, callout, card, emptyState, pageHead, subpageTitle, twoLines } from "../../../ui/parts.js";
import { editRule, verdict } from "../../../ui/policy.js";
import { region } from "../../../ui/region.js";
import { listing, pageOf, searchFilter, table } from "../../../ui/table.js";

/**
 * @typedef {Record<"version" | "key" | "file_name" | "class" | "cached_at", string> & {id: number, size: number, hit_count: number, pinned: boolean}} CachedFile
 * @typedef {{total_size: number, total_hits: number, file_count: number, versions: CachedFile[], advisories: Advisory[]}} Holding
 * @typedef {{id: string, version: string, summary: string, severity: string, is_malware: boolean, fixed_in: string[]}} Advisory
 * @typedef {{ecosystem: string, name: string, path: string}} Subject
 */

export default function packagePage() {
  const { ecosystem = "", name = "" } = currentQuery();
  const subject = { ecosystem, name, path: `packages/${encodeURIComponent(ecosystem)}/${encodeURIComponent(name)}` };
  // Policy and the logs link here for packages that were never cached, too.
  const load = () => getIfFound(subject.path);
  const standing = region(() => get("admin/policy/explain", { ecosystem, package: name, stored: true }), newestVerdict);
  return region(load, (/** @type {Holding | null} */ holding) => [
    head(subject, holding),
    standing,
    holding && advisoryCard(holding.advisories),
    card(
      { title: t("Cached files") },
      holding ? files(subject, holding) : emptyState(t("Nothing of this package is cached"), ""),
    ),
  ]);
}

/**
 * @param {Subject} subject
 * @param {Holding | null} holding
 */
function head({ ecosystem, name, path }, holding) {
  const totals = holding
    ? [
        bytes(holding.total_size),
        t("Files: {count}", { count: holding.file_count }),
        t("Hits: {count}", { count: holding.total_hits }),
      ]
    : [];
  const isPinned = holding?.versions.every((file) => file.pinned) ?? false;
  const remove = () =>
    confirmDeletion(name, deletionWarning(), () => send("DELETE", path).then(() => navigate("admin/cache")));
  return pageHead(
    subpageTitle("admin/cache", t("Cache"), name),
    [titleOf(ecosystem), ...totals].join(" · "),
    h("a", { class: "button", href: href("admin/requests", { ecosystem, search: name }) }, t("Requests")),
    holding &&
      writeButton(isPinned ? t("Unpin all") : t("Pin all"), () =>
        setPinned(!isPinned, { ecosystem, package: name }).then(redraw),
      ),
    writeButton(t("Block"), () => editRule({ ecosystem, package_name: name }, redraw)),
    holding && writeButton(t("Delete all"), remove, { kind: "destructive" }),
  );
}

/**
 * The verdict is on the newest version. While an older one is allowed, the package can still be installed.
 * @param {import("../../../ui/policy.js").Explanation} explanation
 */
function newestVerdict(explanation) {
  const { verdict: outcome, reason, newest_allowed: version } = explanation;
  if (outcome !== "blocked" || !version) return verdict(explanation);
  return callout("warn", twoLines(t("Newest allowed version: {version}", { version }), reason));
}

function deletionWarning() {
  return t("It is fetched again when a client asks. Without an upstream that has it, it is gone.");
}

/**
 * @param {boolean} isPinned
 * @param {object} choice
 */
function setPinned(isPinned, choice) {
  return send("POST", `admin/cache/${isPinned ? "pin" : "unpin"}`, choice);
}

/**
 * @param {Subject} subject
 * @param {Holding} holding
 */
function files({ path }, { versions }) {
  async function reload() {
    versions = (await get(path)).versions;
    await list.reload();
  }
  /** @param {CachedFile} file */
  const remove = ({ id, file_name: name }) =>
    confirmDeletion(name, deletionWarning(), async () => {
      await send("DELETE", `admin/cache/${id}`);
      if (versions.length > 1) redraw();
      else navigate("admin/cache");
    });
  /** @param {CachedFile} file */
  const refresh = ({ id }) =>
    send("POST", `admin/cache/indexes/${id}/refresh`)
      .then(reload)
      .then(() => notify(t("Refreshed")));
  /** @param {CachedFile} file */
  const actions = (file) => [
    file.class === "index" && writeButton(t("Refresh"), () => refresh(file)),
    writeButton(file.pinned ? t("Unpin") : t("Pin"), () => setPinned(!file.pinned, { ids: [file.id] }).then(reload)),
    writeButton(t("Delete"), () => remove(file), { kind: "destructive" }),
  ];
  /** @type {import("../../../ui/table.js").Column<CachedFile>[]} */
  const columns = [
    [
      t("Version"),
      (file) => (file.class === "index" ? badge("plain", t("Index")) : h("strong", {}, file.version || NONE)),
    ],
    [
      t("File"),
      (file) => [h("span", { title: file.key }, file.file_name), file.pinned && badge("info", t("Pinned"))],
      "main",
    ],
    [t("Size"), (file) => bytes(file.size), "number"],
    [t("Hits"), (file) => count(file.hit_count), "number"],
    [t("Cached"), (file) => relativeTime(file.cached_at)],
    [t("Actions"), actions, "actions"],
  ];
  const load = async (/** @type {import("../../../ui/table.js").ListQuery} */ query) =>
    pageOf(versions, query, (file) => file.key);
  const list = listing({
    load,
    columns,
    filters: versions.length > 10 ? [searchFilter(t("Search files"))] : [],
    empty: null,
  });
  return list;
}

/** @param {Advisory[]} advisories */
function advisoryCard(advisories) {
  const rows = table(advisories, [
    [t("Severity"), severity],
    [t("Advisory"), ({ id, summary }) => twoLines(h("strong", {}, id), summary), "main"],
    [t("Version"), ({ version }) => version],
    [t("Fixed in"), (row) => row.fixed_in.join(", ") || NONE, "text"],
  ]);
  return rows && card({ title: t("Advisories") }, rows);
}

/** @param {Advisory} advisory */
function severity({ is_malware: isMalware, severity: level }) {
  if (isMalware) return badge("bad", t("Malware"));
  return badge(/critical|high/i.test(level) ? "bad" : "warn", level.toLowerCase() || t("Unknown"));
}
