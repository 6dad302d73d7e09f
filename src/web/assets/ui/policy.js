// What the policy pages share: their head, verdicts, the rule form, and exceptions.

import { get, save, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ecosystemChoices, titleOf } from "../lib/ecosystems.js";
import { exactTime, relativeTime } from "../lib/format.js";
import { t } from "../lib/language.js";
import { writeButton } from "./buttons.js";
import { confirmDialog, formDialog } from "./dialogs.js";
import { field, fieldRow, input, select } from "./forms.js";
import { packageLink, reasonField } from "./packages.js";
import { callout, pageHead, tabs, twoLines } from "./parts.js";
import { listing } from "./table.js";

/**
 * @typedef {{id?: number, ecosystem: string, package_name: string, version: string, action: string, reason: string}} Rule
 * @typedef {{ecosystem: string, package: string, version: string}} Release
 * @typedef {Release & {id: number, reason: string, created_by: string, created_at: string, expires_at: string | null}} Exception
 */

/**
 * @typedef {object} Explanation
 * @property {"allowed" | "warned" | "blocked" | "unknown"} verdict
 * @property {string} reason
 * @property {string | null} until
 * @property {string | null} newest_allowed
 * @property {string[]} notes
 */

/**
 * @param {string} summary
 * @param {import("../lib/dom.js").Content} [action]
 */
export function policyHead(summary, action) {
  return [
    pageHead(t("Policy"), summary, action),
    tabs(t("Policy"), [
      ["admin/policy", t("Rules")],
      ["admin/policy/held", t("Held releases")],
      ["admin/policy/malware", t("Malware")],
      ["admin/policy/exposure", t("Exposure")],
      ["admin/policy/tampering", t("Changed files")],
    ]),
  ];
}

/**
 * Loads a page from one of policy's lists, which count by offset.
 * @param {string} path
 * @param {import("./table.js").ListQuery} query
 */
export function policyList(path, { page, page_size: limit, search, ecosystem }) {
  return get(path, { limit, offset: (page - 1) * limit, package: search, ecosystem });
}

/** @param {Explanation} explanation */
export function verdict({ verdict: outcome, reason, until, newest_allowed: newest, notes }) {
  /** @type {Record<Explanation["verdict"], [import("./parts.js").Tone, string]>} */
  const looks = {
    allowed: ["good", t("Allowed")],
    warned: ["warn", t("Warning")],
    blocked: ["bad", t("Blocked")],
    unknown: ["plain", t("Unknown")],
  };
  const [tone, word] = looks[outcome];
  const more = [
    until && t("Until {time}", { time: exactTime(until) }),
    outcome !== "allowed" && newest && t("Newest allowed version: {version}", { version: newest }),
    ...notes,
  ];
  return callout(tone, [
    h("strong", {}, word),
    " · ",
    reason,
    more.map((line) => line && h("div", {}, h("small", {}, line))),
  ]);
}

/**
 * @param {Partial<Rule>} rule
 * @param {() => unknown} reload
 */
export function editRule(rule, reload) {
  const fields = [
    fieldRow(
      field(
        t("Action"),
        select(
          "action",
          [
            ["deny", t("Deny")],
            ["allow", t("Allow")],
          ],
          rule.action,
        ),
      ),
      field(t("Ecosystem"), select("ecosystem", [...ecosystemChoices(), ["*", t("All ecosystems")]], rule.ecosystem)),
    ),
    field(
      t("Package"),
      input("package_name", { value: rule.package_name, required: true }),
      t("A name, a prefix ending in *, or * for all."),
    ),
    field(
      t("Versions"),
      input("version", { value: rule.version, placeholder: "*" }),
      t("One version, or a range such as >=1.2, <2. Empty for all."),
    ),
    field(t("Reason"), input("reason", { value: rule.reason }), t("Shown to whoever is refused.")),
  ];
  formDialog({ title: rule.id ? t("Edit rule") : t("Add rule"), submit: t("Save") }, fields, (values) =>
    save("admin/rules", rule.id, values).then(reload),
  );
}

/**
 * Approvals or overrides, each of which can be revoked.
 * @param {string} path
 * @param {import("../lib/dom.js").Content} empty
 * @param {() => unknown} onRevoked
 */
export function exceptionList(path, empty, onRevoked) {
  /** @param {Exception} exception */
  const revoke = ({ id, package: name }) =>
    confirmDialog(
      {
        title: t("Revoke {name}?", { name }),
        consequence: t("Policy applies to it again at once."),
        submit: t("Revoke"),
        fields: reasonField(),
      },
      (values) => send("DELETE", `${path}/${id}`, values).then(onRevoked),
    );
  /** @type {import("./table.js").Column<Exception>[]} */
  const columns = [
    [t("Release"), (row) => twoLines(packageLink(row.ecosystem, row.package, row.version), row.reason), "main"],
    [t("Ecosystem"), (row) => titleOf(row.ecosystem)],
    [t("By"), (row) => row.created_by],
    [t("Created"), (row) => relativeTime(row.created_at)],
    [t("Expires"), (row) => (row.expires_at ? relativeTime(row.expires_at) : t("Never"))],
    [t("Actions"), (row) => writeButton(t("Revoke"), () => revoke(row), { kind: "destructive" }), "actions"],
  ];
  return listing({ load: (query) => policyList(path, query), columns, empty, pageParameter: "exceptions" });
}
