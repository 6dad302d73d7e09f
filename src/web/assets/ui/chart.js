// Charts over time. Marks are stretched SVG; labels are HTML, so that they keep their size at any width.

import { fill, h, svg, withShare } from "../lib/dom.js";
import { NONE } from "../lib/format.js";
import { language } from "../lib/language.js";

/** @typedef {{name: string, tone: string, values: (number | null)[]}} Series */

/**
 * @typedef {object} Chart
 * @property {string} label
 * @property {"bars" | "line"} kind Bars are stacked; a line shows the first series.
 * @property {Date[]} times
 * @property {Series[]} series
 * @property {(value: number) => string} format
 * @property {number} [unit] What the axis counts in, when that is 1024 and not 1000.
 */

const HEIGHT = 100;
const DAY_MS = 86_400_000;

/** @param {Chart} chart */
export function timeChart(chart) {
  const { label, kind, times, series, format, unit } = chart;
  const totals = times.map((_, index) => series.reduce((sum, { values }) => sum + (values[index] ?? 0), 0));
  const top = kind === "line" ? 1 : roundUp(Math.max(...totals, 2), unit);
  const marks = kind === "line" ? line(chart) : bars(chart, top);
  const drawing = svg("svg", { viewBox: `0 0 ${times.length} ${HEIGHT}`, preserveAspectRatio: "none" }, marks);
  const plot = h("div", { class: "plot", role: "img", "aria-label": label, tabindex: 0 }, drawing);
  const readout = h("div", { class: "readout", "aria-live": "polite" });
  followPointer(plot, readout, chart);

  const spansDays = Number(times.at(-1)) - Number(times[0]) > 2 * DAY_MS;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => times[Math.round(share * (times.length - 1))]);
  return h(
    "div",
    { class: "chart" },
    h(
      "div",
      { class: "y-axis" },
      [top, top / 2, 0].map((value) => h("span", {}, format(value))),
    ),
    h("div", { class: "frame" }, plot, readout),
    h(
      "div",
      { class: "x-axis" },
      ticks.map((time) => h("span", {}, spansDays ? day(time) : clock(time))),
    ),
  );
}

/** @param {Series[]} series */
export function legend(series) {
  return series.map(({ name, tone }) => h("span", { class: `key ${tone}` }, name));
}

/**
 * @param {Chart} chart
 * @param {number} top
 */
function bars({ times, series }, top) {
  const stacked = times.map(() => HEIGHT);
  return series.map(({ tone, values }) => {
    const outlines = values.map((value, index) => {
      const height = ((value ?? 0) / top) * HEIGHT;
      stacked[index] -= height;
      return `M${index + 0.12} ${stacked[index]}h.76v${height}h-.76z`;
    });
    return svg("path", { class: `bar ${tone}`, d: outlines.join("") });
  });
}

/**
 * A rate from 0 to 1, broken where there is no value. A lone value shows as a dot.
 * @param {Chart} chart
 */
function line({ series: [{ tone, values }] }) {
  const steps = values.map((value, index) => {
    if (value === null) return "";
    const point = `${index + 0.5} ${HEIGHT * (1 - value)}`;
    return (values[index - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
  });
  return svg("path", { class: `line ${tone}`, d: steps.join("") });
}

/**
 * Shows the values under the pointer, or at the place that the arrow keys have reached.
 * @param {HTMLElement} plot
 * @param {HTMLElement} readout
 * @param {Chart} chart
 */
function followPointer(plot, readout, { times, series, format }) {
  let current = times.length - 1;

  /** @param {number} index */
  function show(index) {
    current = Math.max(0, Math.min(index, times.length - 1));
    const rows = series.map((each) => {
      const value = each.values[current];
      return h("div", { class: "row spread" }, legend([each]), h("strong", {}, value === null ? NONE : format(value)));
    });
    const time = times[current];
    const side = current < times.length / 2 ? "after" : "before";
    fill(
      withShare(readout, (current + 0.5) / times.length),
      h("div", { class: side }, `${day(time)} ${clock(time)}`, rows),
    );
  }

  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    show(Math.floor(((clientX - left) / width) * times.length));
  });
  plot.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") show(current + (key === "ArrowLeft" ? -1 : 1));
  });
  plot.addEventListener("focus", () => show(current));
  for (const event of ["pointerleave", "blur"]) plot.addEventListener(event, () => fill(readout));
}

/**
 * The next value whose half is also a round number.
 * @param {number} value
 */
function roundUp(value, unit = 1000) {
  const scale = unit ** Math.floor(Math.log(value) / Math.log(unit));
  const magnitude = scale * 10 ** Math.floor(Math.log10(value / scale));
  const steps = magnitude > 1 ? [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8] : [2, 4, 6, 8];
  return magnitude * (steps.find((step) => step * magnitude >= value) ?? 10);
}

/** @param {Date} time */
function day(time) {
  return time.toLocaleDateString(language(), { month: "short", day: "numeric" });
}

/** @param {Date} time */
function clock(time) {
  return time.toLocaleTimeString(language(), { timeStyle: "short", hourCycle: "h23" });
}
