// How an upstream is doing. That is known only once a request has gone to it.

import { milliseconds, NONE } from "../lib/format.js";
import { t } from "../lib/language.js";
import { badge } from "./parts.js";

/** @typedef {{healthy: boolean, avg_latency_ms: number, last_checked_at: string | null}} Health */

/** @param {Health} upstream */
export function healthBadge({ healthy, last_checked_at: time }) {
  if (!time) return badge("plain", t("Not asked yet"));
  return healthy ? badge("good", t("Healthy")) : badge("bad", t("Down"));
}

/** @param {Health} upstream */
export function latency({ healthy, avg_latency_ms: average, last_checked_at: time }) {
  return time && healthy ? milliseconds(average) : NONE;
}
