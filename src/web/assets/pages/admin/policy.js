// Allow and deny rules, and a tester that asks the whole policy about one release.

import { get, send } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { titleOf } from "../../lib/ecosystems.js";
import { relativeTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { currentQuery, updateQuery } from "../../lib/navigation.js";
import { writeButton } from "../../ui/buttons.js";
import { confirmDialog } from "../../ui/dialogs.js";
import { form } from "../../ui/forms.js";
import { releaseFields } from "../../ui/packages.js";
import { badge, card, code, emptyState, padded, twoLines } from "../../ui/parts.js";
import { editRule, policyHead, verdict } from "../../ui/policy.js";
import { region } from "../../ui/region.js";
import { listing, pageOf, searchFilter } from "../../ui/table.js";

/** @typedef {import("../../ui/policy.js").Rule & {created_by: string, updated_at: string}} Rule */

export default function policy() {
  const answer = h("div", { role: "status" });
  const reload = () => {
    showAnswer(answer);
    return rules.reload();
  };
  const rules = ruleList(reload);
  const add = writeButton(t("Add rule"), () => editRule({}, reload), { kind: "primary", icon: "plus" });
  return [
    policyHead(t("What may be installed. Changes apply at once, to cached files too."), add),
    card(
      { title: t("Test a release"), summary: t("Asks rules, release age and the malware list together.") },
      padded(question(answer), answer),
    ),
    card(
      {
        title: t("Rules"),
        summary: t("The most specific rule wins, and a deny wins a tie. With no rule, a package is allowed."),
      },
      rules,
    ),
  ];
}

/** @param {HTMLElement} answer */
function question(answer) {
  const element = form({ submit: t("Test"), kind: "" }, releaseFields(currentQuery()), (values) => {
    updateQuery(values);
    showAnswer(answer);
  });
  element.classList.add("inline-form");
  showAnswer(answer);
  return element;
}

/**
 * The question is in the address, so that other pages can link to an answer.
 * @param {HTMLElement} answer
 */
function showAnswer(answer) {
  const { ecosystem, package: name, version } = currentQuery();
  if (ecosystem && name)
    fill(
      answer,
      region(() => get("admin/policy/explain", { ecosystem, package: name, version }), verdict),
    );
}

/**
 * @param {() => unknown} reload
 * @returns {import("../../ui/region.js").Region}
 */
function ruleList(reload) {
  /** @param {Rule} rule */
  const actions = (rule) => [
    writeButton(t("Edit"), () => editRule(rule, reload)),
    writeButton(t("Delete"), () => remove(rule, reload), { kind: "destructive" }),
  ];
  /** @type {import("../../ui/table.js").Column<Rule>[]} */
  const columns = [
    [t("Action"), ({ action }) => (action === "deny" ? badge("bad", t("Deny")) : badge("good", t("Allow")))],
    [t("Package"), (rule) => twoLines(h("strong", {}, rule.package_name), rule.reason), "main"],
    [t("Versions"), ({ version }) => (["", "*"].includes(version) ? t("All") : code(version))],
    [t("Ecosystem"), ({ ecosystem }) => (ecosystem === "*" ? t("All") : titleOf(ecosystem))],
    [t("By"), (rule) => rule.created_by],
    [t("Changed"), (rule) => relativeTime(rule.updated_at)],
    [t("Actions"), actions, "actions"],
  ];
  /** @param {Rule} rule */
  const searchedText = (rule) => `${rule.package_name} ${rule.ecosystem} ${rule.reason}`;
  return listing({
    load: async (query) => pageOf((await get("admin/rules")).items.toReversed(), query, searchedText),
    filters: [searchFilter(t("Search rules"))],
    columns,
    empty: emptyState(
      t("No rules"),
      t("Deny a package or some of its versions; or deny * and allow only what you trust."),
    ),
  });
}

/**
 * @param {Rule} rule
 * @param {() => unknown} reload
 */
function remove({ id, package_name: name }, reload) {
  confirmDialog(
    {
      title: t("Delete the rule for {name}?", { name }),
      consequence: t("It stops applying at once."),
      submit: t("Delete"),
    },
    () => send("DELETE", `admin/rules/${id}`).then(reload),
  );
}
