// The minimum release age, which Setup offers and Policy changes.

import { send } from "../lib/api.js";
import { titleOf } from "../lib/ecosystems.js";
import { duration } from "../lib/format.js";
import { t } from "../lib/language.js";
import { field, select } from "./forms.js";

/**
 * @typedef {object} PolicyStatus
 * @property {boolean} adopted Whether the policy is another server's.
 * @property {Record<string, number>} min_release_age_seconds By ecosystem.
 * @property {{min_release_age_enabled: boolean}} settings
 */

const DAY = 86400;
export const SUGGESTED_AGE = 3 * DAY;

/**
 * The age that most ecosystems have; 0 for none.
 * @param {PolicyStatus} status
 */
export function usualAge({ min_release_age_seconds: ages }) {
  const all = Object.values(ages);
  const share = (/** @type {number} */ age) => all.filter((each) => each === age).length;
  return all.toSorted((a, b) => share(b) - share(a))[0] ?? 0;
}

/**
 * The usual age and those that differ from it; empty when there is none.
 * @param {PolicyStatus} status
 */
export function describeAges(status) {
  const usual = usualAge(status);
  const others = Object.entries(status.min_release_age_seconds).filter(([, age]) => age !== usual);
  return [usual && duration(usual), ...others.map(([name, age]) => `${titleOf(name)} ${duration(age)}`)]
    .filter(Boolean)
    .join(" · ");
}

/** @param {number} chosen In seconds. */
export function releaseAgeField(chosen) {
  const ages = [...new Set([0, DAY, SUGGESTED_AGE, 7 * DAY, 14 * DAY, chosen])];
  const control = select(
    "age",
    ages.map((age) => [String(age), age ? duration(age) : t("Off")]),
    String(chosen),
  );
  return field(
    t("Minimum release age"),
    control,
    t("Younger releases are hidden, so that clients pick the newest older one. You can approve one early."),
  );
}

/** @param {Record<string, string>} values From a form with `releaseAgeField`. */
export function saveReleaseAge({ age }) {
  const isOn = age !== "0";
  return send("PUT", "admin/settings", {
    supply_chain: {
      min_release_age_enabled: isOn,
      min_release_age: isOn ? { default: `${Number(age) / 3600}h` } : undefined,
    },
  });
}
