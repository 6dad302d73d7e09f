// Fetching packages before they are needed: by name or from lockfiles, with each job's progress.

import { get, send } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { titleOf } from "../../lib/ecosystems.js";
import { bytes, count, relativeTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { canWrite, session } from "../../lib/session.js";
import { button, writeButton } from "../../ui/buttons.js";
import { openDialog } from "../../ui/dialogs.js";
import { checkbox, field, fieldRow, form, input } from "../../ui/forms.js";
import { ecosystemField } from "../../ui/packages.js";
import { badge, callout, card, emptyState, meter, padded, pageHead, twoLines } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { table } from "../../ui/table.js";

/**
 * @typedef {Record<"packages" | "done" | "failed" | "bytes", number>} Progress
 * @typedef {Progress & {job_id: string, owner: number | null, ecosystem: string, status: string, created_at: string}} Job
 * @typedef {{package: string, status: string, detail?: string}} Item
 * @typedef {Job & {items: Item[], skipped: {package: string, reason: string}[]}} Report
 * @typedef {() => unknown} Reload
 */

const OPEN = ["queued", "running", "cancelling"];
const LISTED_ITEMS = 200;

export default function warmup() {
  /** @type {import("../../ui/region.js").Region} */
  const jobs = region(
    () => get("admin/cache/warmup"),
    ({ items }) => jobTable(items, jobs.reload),
    (found) => (found?.items.some(isOpen) ? 0.5 : 10),
  );
  /** @param {{offline: boolean}} server */
  const start = ({ offline }) =>
    offline
      ? callout("info", t("This server is offline. Warm a connected one, and carry a bundle over."))
      : h("div", { class: "card" }, padded(order(jobs.reload)));
  return [
    pageHead(t("Warmup"), t("Fetch packages now, so that they are here when a build or an outage comes.")),
    canWrite() && region(() => get("admin/wanted", { page_size: 1 }), start),
    card({ title: t("Jobs of the last day") }, jobs),
  ];
}

/** @param {Job} job */
function isOpen(job) {
  return OPEN.includes(job.status);
}

/** @param {Reload} reload */
function order(reload) {
  const chooser = h("input", { type: "file", multiple: true, "aria-label": t("Lockfiles") });
  const names = h("textarea", {
    name: "packages",
    rows: 4,
    spellcheck: "false",
    placeholder: "requests\nnumpy==2.1.0",
  });
  const wheels = fieldRow(
    field(t("Platforms"), input("platforms", { placeholder: "linux_x86_64" })),
    field(t("Python versions"), input("pythons", { placeholder: "3.12, 3.13" })),
  );
  const fields = [
    h(
      "div",
      { class: "columns" },
      h("div", { class: "stack" }, ecosystemField(), field(t("Packages, one a line"), names)),
      dropZone(chooser),
    ),
    h("details", {}, h("summary", {}, t("Fetch only some Python wheels")), wheels),
  ];
  const beside = checkbox("pin", t("Pin them against eviction"), false);
  return form({ submit: t("Start warmup"), beside }, fields, async (values) => {
    const packages = values.packages.split(/\r?\n/).filter((line) => line.trim());
    const lockfiles = await Promise.all(
      [...(chooser.files ?? [])].map(async (file) => ({ name: file.name, content: await textOf(file) })),
    );
    if (packages.length + lockfiles.length === 0) throw new Error(t("Name a package, or choose a lockfile."));
    const [platforms, pythons] = [values.platforms, values.pythons].map((list) => list.split(/[\s,]+/).filter(Boolean));
    await send("POST", "admin/cache/warmup", {
      ecosystem: values.ecosystem,
      packages,
      lockfiles,
      platforms,
      pythons,
      pin: Boolean(values.pin),
    });
    names.value = chooser.value = "";
    chooser.dispatchEvent(new Event("change"));
    await reload();
  });
}

/**
 * Windows PowerShell saves `pip freeze > requirements.txt` as UTF-16.
 * @param {File} file
 */
async function textOf(file) {
  const content = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder(content[0] === 0xff && content[1] === 0xfe ? "utf-16le" : "utf-8").decode(content);
}

/**
 * The file input covers the zone unseen, so the browser itself takes what is dropped.
 * @param {HTMLInputElement} chooser
 */
function dropZone(chooser) {
  const caption = h("strong");
  const zone = h(
    "div",
    { class: "drop" },
    caption,
    h("small", {}, "package-lock.json, pnpm-lock.yaml, uv.lock, requirements.txt, Cargo.lock, go.sum …"),
    chooser,
  );
  const showChoice = () =>
    fill(
      caption,
      [...(chooser.files ?? [])].map(({ name }) => name).join(", ") || t("Drop lockfiles here, or click to choose"),
    );
  chooser.addEventListener("change", showChoice);
  for (const event of ["dragenter", "dragleave", "drop"])
    chooser.addEventListener(event, () => zone.classList.toggle("over", event === "dragenter"));
  showChoice();
  return zone;
}

/**
 * @param {Job[]} jobs
 * @param {Reload} reload
 */
function jobTable(jobs, reload) {
  /** @param {Job} job */
  function actions(job) {
    const path = `admin/cache/warmup/${job.job_id}`;
    const isOwn = job.owner === null || job.owner === session.user?.id;
    const canRetry = !jobs.some(isOpen) && job.status !== "succeeded";
    return [
      isOwn && isOpen(job) && writeButton(t("Cancel"), () => send("DELETE", path).then(reload)),
      isOwn && canRetry && writeButton(t("Retry"), () => send("POST", `${path}/retry`).then(reload)),
      button(t("Details"), () =>
        openDialog(
          t("Warmup"),
          region(
            () => get(path),
            report,
            (found) => found && isOpen(found) && 1,
          ),
          "wide",
        ),
      ),
    ];
  }
  return table(
    jobs,
    [
      [t("Status"), ({ status }) => statusBadge(status)],
      [t("Progress"), progress, "main"],
      [t("Ecosystem"), ({ ecosystem }) => (ecosystem ? titleOf(ecosystem) : t("Several"))],
      [t("Size"), (job) => bytes(job.bytes), "number"],
      [t("Started"), (job) => relativeTime(job.created_at)],
      [t("Actions"), actions, "actions"],
    ],
    emptyState(t("No jobs"), t("Jobs started here or with depsilo warmup show their progress here.")),
  );
}

/** @param {Job} job */
function progress({ packages, done, failed }) {
  const figures = [`${count(done)} / ${count(packages)}`, failed > 0 && ` · ${t("{count} failed", { count: failed })}`];
  return h("div", { class: "progress" }, meter(done / packages, failed ? "warn" : "plain"), h("small", {}, figures));
}

/** @param {Report} job */
function report(job) {
  const skipped = job.skipped.map((item) => ({ package: item.package, status: "skipped", detail: item.reason }));
  const rank = (/** @type {Item} */ item) => ["running", "skipped", "failed"].indexOf(item.status);
  /** @type {Item[]} */
  const items = [...skipped, ...job.items].toSorted((a, b) => rank(b) - rank(a));
  const rows = table(items.slice(0, LISTED_ITEMS), [
    [t("Package"), (item) => twoLines(item.package, item.detail), "main"],
    [t("Status"), ({ status }) => statusBadge(status), "actions"],
  ]);
  return [
    progress(job),
    rows,
    items.length > LISTED_ITEMS && h("small", {}, t("And {count} more", { count: items.length - LISTED_ITEMS })),
  ];
}

/** @param {string} status */
function statusBadge(status) {
  /** @type {Record<string, [import("../../ui/parts.js").Tone, string]>} */
  const looks = {
    queued: ["plain", t("Queued")],
    running: ["info", t("Running")],
    cancelling: ["plain", t("Cancelling")],
    succeeded: ["good", t("Done")],
    partial: ["warn", t("Partly done")],
    failed: ["bad", t("Failed")],
    cancelled: ["plain", t("Cancelled")],
    interrupted: ["warn", t("Interrupted")],
    skipped: ["warn", t("Skipped")],
  };
  return badge(...looks[status]);
}
