// Tables, and listings: tables whose filters and page number live in the address.

import { h } from "../lib/dom.js";
import { NONE } from "../lib/format.js";
import { t } from "../lib/language.js";
import { currentQuery, updateQuery } from "../lib/navigation.js";
import { button } from "./buttons.js";
import { input, select } from "./forms.js";
import { emptyState } from "./parts.js";
import { region } from "./region.js";

/** @typedef {import("../lib/dom.js").Content} Content */

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Content, kind?: "main" | "text" | "number" | "actions"]} Column
 * The main column takes the spare width; it and text columns wrap.
 */

/**
 * @template Row
 * @typedef {{items: Row[], total: number, total_is_capped?: boolean, searched_from_id?: number | null}} Page
 */

/** @typedef {{page: number, page_size: number, search?: string, ecosystem?: string}} ListQuery */

const PAGE_SIZE = 25;
const TYPING_PAUSE_MS = 250;

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {Content} [whenEmpty]
 */
export function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return whenEmpty;
  const head = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, h("span", {}, title)));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      columns.map(([title, draw, kind]) => cell(title, draw(row), kind)),
    ),
  );
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * On a phone the table's head is hidden: a cell shows its own label, or is left out if it has no value.
 * @param {string} label
 * @param {Content} content
 * @param {string} [kind]
 */
function cell(label, content, kind) {
  return h("td", { class: kind, "data-label": label, "data-blank": content === NONE }, content);
}

/**
 * @template Row
 * @param {object} parts
 * @param {(query: ListQuery) => Promise<Page<Row>>} parts.load
 * @param {Column<Row>[]} parts.columns
 * @param {Content} parts.empty What to show when there is nothing, even unfiltered.
 * @param {(HTMLInputElement | HTMLSelectElement)[]} [parts.filters] Each is named after its query parameter, and may lie in a label.
 * @param {Content} [parts.actions]
 * @param {() => number | false} [parts.refreshAfter]
 * @param {string} [parts.pageParameter] Two listings on one page need one each.
 */
export function listing({ load, columns, empty, filters = [], actions, refreshAfter, pageParameter = "page" }) {
  let page = Math.max(1, Number.parseInt(currentQuery()[pageParameter]) || 1);
  let typing = 0;
  const chosen = () => Object.fromEntries(filters.map(({ name, value }) => [name, value.trim()]));

  /** @param {number} number */
  function goTo(number) {
    if (!rows.isConnected) return;
    if (rows.getBoundingClientRect().top < 0) rows.parentElement?.scrollIntoView();
    page = number;
    updateQuery({ ...chosen(), [pageParameter]: page > 1 && page });
    rows.reload();
  }

  /** @param {Page<Row>} found */
  function draw(found) {
    const limit =
      Boolean(found.searched_from_id) && t("Older entries were searched only for a package of exactly this name.");
    const note = limit && h("div", { class: "pager" }, limit);
    if (found.items.length > 0) return [table(found.items, columns), pager(page, found, goTo), note];
    if (page > 1)
      return emptyState(
        t("Nothing on this page"),
        "",
        button(t("First page"), () => goTo(1)),
      );
    const isFiltered = filters.some(({ name, value }) => value && name !== "sort");
    return isFiltered ? emptyState(t("Nothing matches"), limit || t("Try a shorter search or fewer filters.")) : empty;
  }

  for (const filter of filters) {
    filter.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => goTo(1), filter instanceof HTMLInputElement ? TYPING_PAUSE_MS : 0);
    });
  }
  const rows = region(() => load({ ...chosen(), page, page_size: PAGE_SIZE }), draw, refreshAfter);
  const labelled = filters.map((filter) => filter.closest("label") ?? filter);
  const toolbar = filters.length > 0 && h("div", { class: "toolbar" }, labelled, h("div", { class: "row" }, actions));
  return Object.assign(h("div", { class: "listing" }, toolbar, rows), { reload: rows.reload, chosen });
}

/**
 * One page of a list that the API gives whole.
 * @template Row
 * @param {Row[]} rows
 * @param {ListQuery} query
 * @param {(row: Row) => string} searchedText
 * @returns {Page<Row>}
 */
export function pageOf(rows, { page, search = "" }, searchedText) {
  const found = rows.filter((row) => searchedText(row).toLowerCase().includes(search.toLowerCase()));
  return { items: found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), total: found.length };
}

/** @param {string} label */
export function searchFilter(label) {
  return input("search", { type: "search", placeholder: label, "aria-label": label, value: currentQuery().search });
}

/**
 * @param {string} name
 * @param {string} label
 * @param {import("./forms.js").Choices} choices The first, with an empty value, is the default.
 */
export function choiceFilter(name, label, choices) {
  const element = select(name, choices, currentQuery()[name]);
  element.ariaLabel = label;
  return element;
}

/**
 * @param {number} page
 * @param {Page<unknown>} found
 * @param {(page: number) => unknown} goTo
 */
function pager(page, { items, total, total_is_capped: isCut }, goTo) {
  if (total <= PAGE_SIZE) return null;
  const first = (page - 1) * PAGE_SIZE + 1;
  const range = { first, last: first + items.length - 1, total };
  const previous = button(t("Previous"), () => goTo(page - 1), { kind: "small" });
  const next = button(t("Next"), () => goTo(page + 1), { kind: "small" });
  previous.disabled = page === 1;
  next.disabled = range.last >= total && !isCut;
  const position = isCut ? t("{first}–{last} of {total} or more", range) : t("{first}–{last} of {total}", range);
  return h("div", { class: "pager" }, position, h("div", { class: "row" }, previous, next));
}
