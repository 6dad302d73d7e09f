// An offline server's side of the gap: what it lacks, what it has imported, and whose bundles it accepts.

import { download, get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { titleOf } from "../../lib/ecosystems.js";
import { bytes, count, relativeTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { redraw } from "../../lib/navigation.js";
import { downloadButton, writeButton } from "../../ui/buttons.js";
import { confirmDialog } from "../../ui/dialogs.js";
import { badge, card, code, emptyState, padded, pageHead, twoLines } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { snippet } from "../../ui/snippet.js";
import { listing, pageOf, table } from "../../ui/table.js";

/**
 * @typedef {Record<"ecosystem" | "key" | "package" | "version" | "last_at", string> & {requests: number}} Wanted
 * @typedef {Record<"id" | "created_at" | "imported_at", string> & {earlier_missing: boolean, files: number, bytes: number}} Import
 * @typedef {{fingerprint: string, trusted_at: string}} Key
 */

export default function airGap() {
  const steps = h(
    "div",
    { class: "columns" },
    snippet(t("On a connected server"), "depsilo warmup --from wanted.txt\ndepsilo bundle export --out bundle.tar"),
    snippet(t("On the offline server"), "depsilo bundle verify bundle.tar\ndepsilo bundle import bundle.tar"),
  );
  return [
    pageHead(t("Air gap"), t("Carry packages to a server that has no network, in signed bundles.")),
    region(() => get("admin/wanted", { page_size: 1 }), wantedCard),
    card({ title: t("Carry a bundle") }, padded(steps)),
    card({ title: t("Imports") }, imports()),
    card(
      { title: t("Signing keys"), summary: t("Only bundles signed by one of these keys are imported.") },
      region(() => get("admin/bundles/keys"), keys),
    ),
  ];
}

/** @param {{total: number, offline: boolean}} state */
function wantedCard({ total, offline }) {
  const clear = () =>
    confirmDialog(
      {
        title: t("Clear the wanted list?"),
        consequence: t("An entry comes back when a client asks for it again."),
        submit: t("Clear"),
      },
      () => send("DELETE", "admin/wanted").then(redraw),
    );
  const actions = [
    offline ? badge("info", t("Offline")) : badge("plain", t("Connected")),
    total > 0 && [
      downloadButton("wanted.txt", () => download("admin/wanted/export", {}, "wanted.txt")),
      writeButton(t("Clear"), clear, { kind: "destructive" }),
    ],
  ];
  /** @type {import("../../ui/table.js").Column<Wanted>[]} */
  const columns = [
    [
      t("Package"),
      (row) =>
        row.package
          ? twoLines(
              [h("strong", {}, row.package), h("span", { class: "muted" }, row.version)],
              row.key !== row.package && row.key,
            )
          : row.key,
      "main",
    ],
    [t("Ecosystem"), (row) => titleOf(row.ecosystem)],
    [t("Requests"), (row) => count(row.requests), "number"],
    [t("Last asked"), (row) => relativeTime(row.last_at)],
  ];
  const advice = offline
    ? t("Clients have found everything that they asked for.")
    : t("A server started with --offline lists here what it was asked for and lacked.");
  const wanted = listing({
    load: (query) => get("admin/wanted", query),
    columns,
    empty: emptyState(t("Nothing is wanted"), advice),
  });
  return card({ title: t("Wanted list"), actions }, wanted);
}

function imports() {
  /** @type {import("../../ui/table.js").Column<Import>[]} */
  const columns = [
    [
      t("Bundle"),
      (row) => [code(row.id.slice(0, 16)), row.earlier_missing && badge("warn", t("The bundle before it is missing"))],
      "main",
    ],
    [t("Files"), (row) => count(row.files), "number"],
    [t("Size"), (row) => bytes(row.bytes), "number"],
    [t("Created"), (row) => relativeTime(row.created_at)],
    [t("Imported"), (row) => relativeTime(row.imported_at)],
  ];
  return listing({
    load: async (query) =>
      pageOf((await get("admin/bundles/imports")).items, query, (/** @type {Import} */ row) => row.id),
    columns,
    empty: emptyState(t("No imports"), t("Bundles are imported on the server itself, with the commands above.")),
    pageParameter: "imports",
  });
}

/** @param {{fingerprint: string, trusted: Key[]}} found */
function keys({ fingerprint, trusted }) {
  /** @param {Key} key */
  const distrust = (key) =>
    confirmDialog(
      {
        title: t("Stop trusting this key?"),
        consequence: t("Its bundles are refused from now on. What they brought stays."),
        submit: t("Remove"),
      },
      () => send("DELETE", `admin/bundles/keys/${encodeURIComponent(key.fingerprint)}`).then(redraw),
    );
  return table(
    [{ fingerprint, trusted_at: "" }, ...trusted],
    [
      [t("Fingerprint"), (key) => code(key.fingerprint), "main"],
      [t("Trusted"), (key) => (key.trusted_at ? relativeTime(key.trusted_at) : badge("info", t("This server")))],
      [
        t("Actions"),
        (key) => key.trusted_at && writeButton(t("Remove"), () => distrust(key), { kind: "destructive" }),
        "actions",
      ],
    ],
  );
}
