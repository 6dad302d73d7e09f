// Traffic, savings and disk use at a glance, and whatever the doctor finds wrong.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { titleOf } from "../../lib/ecosystems.js";
import { bytes, compact, count, milliseconds, NONE, percent } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { currentQuery, href, updateQuery } from "../../lib/navigation.js";
import { button } from "../../ui/buttons.js";
import { legend, timeChart } from "../../ui/chart.js";
import { segments } from "../../ui/forms.js";
import { packageLink } from "../../ui/packages.js";
import { badge, card, emptyState, meter, padded, pageHead, serverText, tiles } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { table } from "../../ui/table.js";

/**
 * @typedef {Record<"requests" | "hits" | "failures" | "hit_rate" | "bytes_served" | "bytes_saved" | "bytes_fetched" | "avg_latency_ms", number>} Figures
 * @typedef {Figures & {time: string}} Point
 * @typedef {{total_size: number, max_size: number, by_type: {type: string, size: number}[]}} Disk
 * @typedef {{name: string, type: string, hit_count: number, bytes_saved: number}} TopPackage
 * @typedef {{name: string, level: "ok" | "info" | "warn" | "fail", message: string, hint?: string}} Check
 */

const REFRESH_SECONDS = 15;
const DOCTOR_SECONDS = 60;

export default function dashboard() {
  /** @type {import("../../ui/forms.js").Choices} */
  const choices = [
    ["1h", t("1 hour")],
    ["24h", t("24 hours")],
    ["7d", t("7 days")],
    ["30d", t("30 days")],
  ];
  let [range] = choices.find(([value]) => value === currentQuery().range) ?? choices[1];
  const traffic = region(
    () => Promise.all([get("admin/dashboard/trends", { range }), get("admin/cache/distribution")]),
    ([{ points }, disk]) => [summary(points, disk), charts(points, disk)],
    () => REFRESH_SECONDS,
  );
  const ranges = segments({ label: t("Period"), choices, chosen: range }, (value) => {
    range = value;
    updateQuery({ range });
    traffic.reload();
  });
  const tally = h("div", { class: "row tally" });
  /** @param {{checks: Check[]}} report */
  const drawChecks = ({ checks }) => {
    fill(
      tally,
      checkTally(checks, () => doctor.scrollIntoView()),
    );
    return findings(checks);
  };
  const doctor = card(
    { title: t("Health checks") },
    region(
      () => get("admin/doctor"),
      drawChecks,
      () => DOCTOR_SECONDS,
    ),
  );
  const popular = card(
    { title: t("Most requested") },
    region(() => get("admin/dashboard"), topPackages),
  );
  return [pageHead(t("Dashboard"), tally, ranges), traffic, h("div", { class: "columns" }, doctor, popular)];
}

/**
 * @param {Point[]} points
 * @param {Disk} disk
 */
function summary(points, disk) {
  /** @type {(figure: keyof Figures) => number} */
  const sum = (figure) => points.reduce((total, point) => total + point[figure], 0);
  const requests = sum("requests");
  const latency = points.reduce((total, point) => total + point.avg_latency_ms * point.requests, 0) / requests;
  const failed = t("{count} failed", { count: sum("failures") });
  return tiles([
    {
      label: t("Requests"),
      value: compact(requests),
      detail: sum("failures") ? h("a", { href: href("admin/requests", { result: "failed" }) }, failed) : failed,
    },
    {
      label: t("Hit rate"),
      value: requests ? percent(sum("hits") / requests) : NONE,
      detail: requests ? t("{time} a request", { time: milliseconds(latency) }) : t("No requests yet"),
    },
    {
      label: t("Traffic saved"),
      value: bytes(sum("bytes_saved")),
      detail: t("of {size} served", { size: bytes(sum("bytes_served")) }),
    },
    { label: t("Disk"), value: bytes(disk.total_size), detail: t("of {size} allowed", { size: bytes(disk.max_size) }) },
  ]);
}

/**
 * @param {Point[]} points
 * @param {Disk} disk
 */
function charts(points, disk) {
  const diskCard = card({ title: t("Disk by ecosystem") }, diskShares(disk));
  if (!points.some((point) => point.requests)) {
    const toPortal = h("a", { class: "button primary", href: href("") }, t("Get the client settings"));
    const advice = emptyState(
      t("No requests in this period"),
      t("Point a package manager here, and its traffic appears within seconds."),
      toPortal,
    );
    return h("div", { class: "columns" }, card({ title: t("Requests") }, advice), diskCard);
  }
  /** @type {(name: string, tone: string, value: (point: Point) => number | null) => import("../../ui/chart.js").Series} */
  const series = (name, tone, value) => ({ name, tone, values: points.map(value) });
  /** @param {Omit<import("../../ui/chart.js").Chart, "times">} chart */
  const chartCard = (chart) =>
    card(
      { title: chart.label, actions: chart.series.length > 1 && legend(chart.series) },
      timeChart({ ...chart, times: points.map(({ time }) => new Date(time)) }),
    );
  const outcomes = [
    series(t("Hit"), "first", (point) => point.hits),
    series(t("Miss"), "second", (point) => Math.max(0, point.requests - point.hits - point.failures)),
    series(t("Failed"), "failed", (point) => point.failures),
  ];
  const rate = [series(t("Hit rate"), "first", (point) => (point.requests ? point.hit_rate : null))];
  const sources = [
    series(t("From cache"), "first", (point) => point.bytes_saved),
    series(t("From upstream"), "second", (point) => point.bytes_fetched),
  ];
  return h(
    "div",
    { class: "columns" },
    chartCard({ label: t("Requests"), kind: "bars", series: outcomes, format: compact }),
    chartCard({ label: t("Hit rate"), kind: "line", series: rate, format: percent }),
    chartCard({ label: t("Traffic"), kind: "bars", series: sources, format: bytes, unit: 1024 }),
    diskCard,
  );
}

/** @param {Disk} disk */
function diskShares({ by_type: shares }) {
  if (shares.length === 0)
    return emptyState(
      t("The cache is empty"),
      t("Packages arrive as clients install them, or ahead of time with Warmup."),
    );
  const rows = shares.map(({ type, size }) => [
    h("a", { href: href("admin/cache", { ecosystem: type, sort: "size" }) }, titleOf(type)),
    meter(size / shares[0].size),
    h("span", { class: "number" }, bytes(size)),
  ]);
  return padded(h("div", { class: "ranking" }, rows));
}

/**
 * The checks lie below the charts, so the page's head tells whether they need a look.
 * @param {Check[]} checks
 * @param {() => void} showChecks
 */
function checkTally(checks, showChecks) {
  const [failing, warnings] = ["fail", "warn"].map((level) => checks.filter((check) => check.level === level).length);
  if (failing + warnings === 0) return t("All health checks pass.");
  return [
    failing > 0 && badge("bad", t("Failing: {count}", { count: failing })),
    warnings > 0 && badge("warn", t("Warnings: {count}", { count: warnings })),
    button(t("See the health checks"), showChecks, { kind: "link" }),
  ];
}

/** @param {Check[]} checks */
function findings(checks) {
  /** @type {Record<Check["level"], [import("../../ui/parts.js").Tone, string]>} */
  const levels = {
    fail: ["bad", t("Failing")],
    warn: ["warn", t("Warning")],
    ok: ["good", t("OK")],
    info: ["plain", t("Note")],
  };
  const worstFirst = Object.keys(levels).flatMap((level) => checks.filter((check) => check.level === level));
  const items = worstFirst.map(({ name, level, message, hint }) =>
    h(
      "li",
      {},
      badge(...levels[level]),
      h("div", {}, h("strong", {}, name), " · ", serverText(message), hint && h("small", {}, serverText(hint))),
    ),
  );
  return h("ul", { class: "findings", tabindex: 0, "aria-label": t("Health checks") }, items);
}

/** @param {{top_packages: TopPackage[]}} figures */
function topPackages({ top_packages: packages }) {
  return table(
    packages,
    [
      [t("Package"), ({ type, name }) => packageLink(type, name), "main"],
      [t("Ecosystem"), ({ type }) => titleOf(type)],
      [t("Hits"), (row) => count(row.hit_count), "number"],
      [t("Traffic saved"), (row) => bytes(row.bytes_saved), "number"],
    ],
    emptyState(t("No packages yet"), t("The ones that clients ask for most are listed here.")),
  );
}
