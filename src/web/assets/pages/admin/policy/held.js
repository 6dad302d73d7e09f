// Releases that are held back for their age, and those approved early.

import { get, send } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { titleOf } from "../../../lib/ecosystems.js";
import { count, relativeTime } from "../../../lib/format.js";
import { t } from "../../../lib/language.js";
import { redraw } from "../../../lib/navigation.js";
import { writeButton } from "../../../ui/buttons.js";
import { formDialog } from "../../../ui/dialogs.js";
import { ecosystemFilter, packageLink, reasonField } from "../../../ui/packages.js";
import { callout, card, emptyState } from "../../../ui/parts.js";
import { exceptionList, policyHead, policyList } from "../../../ui/policy.js";
import { region } from "../../../ui/region.js";
import { describeAges, releaseAgeField, saveReleaseAge, usualAge } from "../../../ui/release-age.js";
import { listing, searchFilter } from "../../../ui/table.js";

/** @typedef {import("../../../ui/policy.js").Release & {reason: string, published_at: string | null, until: string | null, attempts: number}} Held */

export default function held() {
  /** @type {() => unknown} */
  const reload = () => Promise.all([releases.reload(), approvals.reload()]);
  /** @type {import("../../../ui/table.js").Column<Held>[]} */
  const columns = [
    [t("Release"), (row) => packageLink(row.ecosystem, row.package, row.version), "main"],
    [t("Ecosystem"), (row) => titleOf(row.ecosystem)],
    [t("Published"), (row) => relativeTime(row.published_at)],
    [t("Allowed"), (row) => (row.until ? relativeTime(row.until) : t("Only by approval"))],
    [t("Refusals"), (row) => count(row.attempts), "number"],
    [t("Actions"), (row) => writeButton(t("Approve"), () => approve(row, reload)), "actions"],
  ];
  const releases = listing({
    load: (query) => policyList("admin/quarantine/held", query),
    filters: [searchFilter(t("Search packages")), ecosystemFilter()],
    columns,
    empty: emptyState(
      t("Nothing is held"),
      t("A release that is too young waits here, while clients get the newest older one."),
    ),
  });
  const noApprovals = emptyState(t("No approvals"), t("Approve a held release when a fix cannot wait."));
  const approvals = exceptionList("admin/quarantine/approvals", noApprovals, reload);
  return [
    policyHead(t("Most malicious releases are withdrawn within days. Waiting keeps them out.")),
    region(() => get("admin/policy/status"), ageNotice),
    h("div", { class: "card" }, releases),
    card({ title: t("Approvals") }, approvals),
  ];
}

/** @param {import("../../../ui/release-age.js").PolicyStatus} status */
function ageNotice(status) {
  const change = () =>
    formDialog({ title: t("Minimum release age"), submit: t("Save") }, releaseAgeField(usualAge(status)), (values) =>
      saveReleaseAge(values).then(redraw),
    );
  const ages = describeAges(status);
  const text = ages
    ? t("Minimum release age: {ages}", { ages })
    : t("No minimum release age is set, so new releases are served at once.");
  return callout(ages ? "good" : "info", text, !status.adopted && writeButton(t("Change"), change, { kind: "small" }));
}

/**
 * @param {Held} release
 * @param {() => unknown} reload
 */
function approve({ ecosystem, package: name, version, reason: objection }, reload) {
  const title = t("Approve {name} {version}?", { name, version });
  formDialog({ title, submit: t("Approve") }, [callout("warn", objection), reasonField()], ({ reason }) =>
    send("POST", "admin/quarantine/approve", { ecosystem, package: name, version, reason }).then(reload),
  );
}
