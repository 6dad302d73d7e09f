// What the list of projects and a project's own page share.

import { t } from "../lib/language.js";
import { secretDialog } from "./dialogs.js";
import { field, input } from "./forms.js";
import { snippet } from "./snippet.js";

/**
 * @typedef {Record<"name" | "slug" | "description" | "proxy_url", string>} Texts
 * @typedef {Texts & {id: number, package_count: number, last_activity_at: string | null}} Project
 */

/** @param {Partial<Project>} project */
export function projectFields({ name, description }) {
  return [
    field(t("Name"), input("name", { value: name, required: true })),
    field(t("Description"), input("description", { value: description })),
  ];
}

/**
 * @param {string} name
 * @param {{token: string, proxy_url: string}} project
 */
export function showProjectToken(name, { token, proxy_url: url }) {
  secretDialog(name, [
    snippet(t("Use this in place of the server's address"), url),
    snippet(t("Or send this as a Bearer token"), token),
  ]);
}
