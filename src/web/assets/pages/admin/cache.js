// The cached packages, and cleanup with a preview of what it removes.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { titleOf } from "../../lib/ecosystems.js";
import { bytes, count, relativeTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { href } from "../../lib/navigation.js";
import { canWrite } from "../../lib/session.js";
import { button, notify } from "../../ui/buttons.js";
import { openDialog } from "../../ui/dialogs.js";
import { form } from "../../ui/forms.js";
import { ecosystemFilter, packageLink } from "../../ui/packages.js";
import { emptyState, pageHead } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { choiceFilter, listing, searchFilter, table } from "../../ui/table.js";

/**
 * @typedef {{package_name: string, adapter_type: string, version_count: number, total_size: number, total_hits: number, last_accessed: string}} Package
 * @typedef {{key: string, size: number, reason: "expired" | "lru"}} Candidate
 * @typedef {{plan_id: string, planned_count: number, planned_bytes: number, items: Candidate[]}} Plan
 */

const PREVIEWED = 8;

export default function cache() {
  const toWarmup = canWrite() && h("a", { class: "button", href: href("admin/warmup") }, t("Warmup"));
  /** @type {import("../../ui/table.js").Column<Package>[]} */
  const columns = [
    [t("Package"), (row) => packageLink(row.adapter_type, row.package_name), "main"],
    [t("Ecosystem"), (row) => titleOf(row.adapter_type)],
    [t("Versions"), (row) => count(row.version_count), "number"],
    [t("Size"), (row) => bytes(row.total_size), "number"],
    [t("Hits"), (row) => count(row.total_hits), "number"],
    [t("Last used"), (row) => relativeTime(row.last_accessed)],
  ];
  const orders = choiceFilter("sort", t("Order"), [
    ["", t("Most hits")],
    ["size", t("Largest")],
    ["recent", t("Last used")],
    ["name", t("Name")],
  ]);
  const packages = listing({
    load: (query) => get("packages", query),
    filters: [searchFilter(t("Search packages")), ecosystemFilter(), orders],
    columns,
    empty: emptyState(
      t("The cache is empty"),
      t("Packages arrive as clients install them, or ahead of time with Warmup."),
      toWarmup,
    ),
  });
  const usage = region(
    () => get("admin/cache/distribution"),
    (disk) =>
      t("{used} of {limit} used. When it fills, what was used least recently goes first.", {
        used: bytes(disk.total_size),
        limit: bytes(disk.max_size),
      }),
  );
  const cleanUp = button(t("Preview cleanup"), () =>
    previewCleanup(() => Promise.all([usage.reload(), packages.reload()])),
  );
  return [pageHead(t("Cache"), usage, cleanUp), h("div", { class: "card" }, packages)];
}

/** @param {() => unknown} reload */
async function previewCleanup(reload) {
  /** @type {Plan} */
  const plan = await get("admin/cache/cleanup/preview", { page_size: PREVIEWED });
  if (plan.planned_count === 0) {
    openDialog(
      t("Cleanup"),
      emptyState(
        t("Nothing to clean up"),
        t("Cleanup removes expired indexes, and the least used files of a full cache."),
      ),
    );
    return;
  }
  const preview = [
    h(
      "p",
      {},
      t("Entries to remove: {count}, which frees {size}. Pinned entries stay.", {
        count: plan.planned_count,
        size: bytes(plan.planned_bytes),
      }),
    ),
    table(plan.items, [
      [t("Path"), ({ key }) => key, "main"],
      [t("Reason"), ({ reason }) => (reason === "expired" ? t("Expired") : t("Least used"))],
      [t("Size"), ({ size }) => bytes(size), "number"],
    ]),
    plan.planned_count > PREVIEWED && h("small", {}, t("And {count} more", { count: plan.planned_count - PREVIEWED })),
  ];
  const run = async () => {
    const report = await send("POST", "admin/cache/cleanup", { plan_id: plan.plan_id });
    dialog.close();
    notify(t("Freed {size}", { size: bytes(report.reclaimed_bytes) }));
    await reload();
  };
  const dialog = openDialog(
    t("Cleanup"),
    canWrite() ? form({ submit: t("Remove them"), kind: "danger" }, preview, run) : preview,
    "wide",
  );
}
