// Numbers, sizes and times, in the user's language.

import { h } from "./dom.js";
import { language } from "./language.js";

export const NONE = "–";

/** @type {[string & Intl.RelativeTimeFormatUnit, number][]} */
const TIME_UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

/** @param {number} value */
export function count(value) {
  return value.toLocaleString(language());
}

/** @param {number} value */
export function compact(value) {
  return value.toLocaleString(language(), { notation: "compact", maximumSignificantDigits: 3 });
}

/** @param {number} rate From 0 to 1. */
export function percent(rate) {
  return rate.toLocaleString(language(), { style: "percent", maximumFractionDigits: 1 });
}

/** @param {number} size */
export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  const value = size / 1024 ** power;
  return `${value.toLocaleString(language(), { maximumFractionDigits: value < 100 ? 1 : 0 })} ${units[power]}`;
}

/** @param {number} value */
export function milliseconds(value) {
  if (value >= 1000) return `${(value / 1000).toFixed(1)} s`;
  return value < 1 ? "<1 ms" : `${Math.round(value)} ms`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const [unit, amount] = inLargestUnit(seconds);
  return amount.toLocaleString(language(), { style: "unit", unit, unitDisplay: "long" });
}

/**
 * "3 hours ago" or "in 2 days", with the exact time as a tooltip.
 * @param {string | null | undefined} time
 */
export function relativeTime(time) {
  if (!time) return NONE;
  const [unit, amount] = inLargestUnit((Date.parse(time) - Date.now()) / 1000);
  const format = new Intl.RelativeTimeFormat(language(), { numeric: unit === "second" ? "auto" : "always" });
  return h("time", { datetime: time, title: exactTime(time) }, format.format(amount, unit));
}

/** @param {string} time */
export function exactTime(time) {
  return new Date(time).toLocaleString(language(), { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
}

/**
 * A log's time: to the second, without the year.
 * @param {string} time
 */
export function logTime(time) {
  const date = new Date(time);
  const day = date.toLocaleDateString(language(), { month: "short", day: "numeric" });
  const clock = date.toLocaleTimeString(language(), { hourCycle: "h23" });
  return h("time", { datetime: time, title: exactTime(time) }, `${day} ${clock}`);
}

/**
 * @param {number} seconds
 * @returns {[Intl.RelativeTimeFormatUnit, number]}
 */
function inLargestUnit(seconds) {
  const [unit, length] = TIME_UNITS.find(([, each]) => Math.abs(seconds) >= each) ?? ["second", 1];
  return [unit, Math.round(seconds / length)];
}
