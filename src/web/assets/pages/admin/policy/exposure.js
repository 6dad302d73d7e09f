// Who fetched a release that is now known to be malware.

import { h } from "../../../lib/dom.js";
import { titleOf } from "../../../lib/ecosystems.js";
import { count, logTime, NONE } from "../../../lib/format.js";
import { t } from "../../../lib/language.js";
import { button } from "../../../ui/buttons.js";
import { openDialog } from "../../../ui/dialogs.js";
import { ecosystemFilter, packageLink } from "../../../ui/packages.js";
import { emptyState, twoLines } from "../../../ui/parts.js";
import { policyHead, policyList } from "../../../ui/policy.js";
import { listing, searchFilter, table } from "../../../ui/table.js";

/**
 * @typedef {{address: string, token_name: string | null, project_name: string | null, first_at: string, last_at: string, downloads: number}} Fetch
 * @typedef {import("../../../ui/policy.js").Release & {id: string, summary: string, fetches: Fetch[]}} Exposure
 */

export default function exposure() {
  /** @type {import("../../../ui/table.js").Column<Exposure>[]} */
  const columns = [
    [t("Release"), (row) => twoLines(packageLink(row.ecosystem, row.package, row.version), row.summary), "main"],
    [t("Ecosystem"), (row) => titleOf(row.ecosystem)],
    [t("Record"), (row) => row.id],
    [t("Clients"), (row) => count(row.fetches.length), "number"],
    [t("Last fetched"), (row) => row.fetches[0] && logTime(row.fetches[0].last_at)],
    [t("Actions"), (row) => button(t("Who fetched it"), () => showFetches(row)), "actions"],
  ];
  const releases = listing({
    load: (query) => policyList("admin/blocklist/exposure", query),
    filters: [searchFilter(t("Search packages")), ecosystemFilter()],
    columns,
    empty: emptyState(t("No known exposure"), t("Nothing that this server has handed out is on its malware list.")),
  });
  return [
    policyHead(t("Who fetched a release before it was known to be malware.")),
    h("div", { class: "card" }, releases),
  ];
}

/** @param {Exposure} exposed */
function showFetches({ package: name, version, fetches }) {
  const rows = table(fetches, [
    [t("Client"), (row) => row.address, "main"],
    [t("Token"), (row) => row.token_name ?? NONE],
    [t("Project"), (row) => row.project_name ?? NONE],
    [t("Downloads"), (row) => count(row.downloads), "number"],
    [t("First fetched"), (row) => logTime(row.first_at)],
    [t("Last fetched"), (row) => logTime(row.last_at)],
  ]);
  openDialog(`${name} ${version}`, rows, "wide");
}
