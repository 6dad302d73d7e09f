// The server's table of ecosystems, which is loaded with each page.

import { get } from "./api.js";

/**
 * @typedef {object} Ecosystem
 * @property {string} name
 * @property {string} title
 * @property {string} purpose
 * @property {boolean} active Whether it has an upstream or holds packages.
 * @property {string[]} repositories Their names; the main one's is empty.
 */

/** @type {Ecosystem[]} */
export let ecosystems = [];

/** Whether a client must send an API token to install anything. */
export let installsNeedToken = false;

export async function loadEcosystems() {
  ({ items: ecosystems, token_required: installsNeedToken } = await get("ecosystems"));
}

/** @param {string} name */
export function titleOf(name) {
  return ecosystems.find((ecosystem) => ecosystem.name === name)?.title ?? name;
}

/**
 * For a list to choose from: those in use come first.
 * @returns {[name: string, title: string][]}
 */
export function ecosystemChoices() {
  return ecosystems.toSorted((a, b) => Number(b.active) - Number(a.active)).map(({ name, title }) => [name, title]);
}
