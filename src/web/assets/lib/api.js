// Calls to /api/v1.

import { h } from "./dom.js";
import { t } from "./language.js";
import { href, redraw } from "./navigation.js";
import { session } from "./session.js";

/** @typedef {import("./navigation.js").Query} Query */

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, message?: string}} problem
   */
  constructor(status, { code, message }) {
    super(message ?? t("The server answered with status {status}.", { status }));
    this.status = status;
    this.code = code;
  }
}

/**
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export async function get(path, query) {
  return (await call(href(`api/v1/${path}`, query), {})).json();
}

/**
 * @param {string} path
 * @returns {Promise<any>} Null where there is no such thing.
 */
export function getIfFound(path) {
  return get(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
}

/**
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function send(method, path, body, headers = {}) {
  const request = { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
  return (await call(href(`api/v1/${path}`), request)).json();
}

/**
 * Adds an item to a collection, or with an id replaces that item.
 * @param {string} collection
 * @param {number | null | undefined} id
 * @param {object} item
 */
export function save(collection, id, item) {
  return id ? send("PUT", `${collection}/${id}`, item) : send("POST", collection, item);
}

/**
 * Saves an answer as a file. A link could not carry the token.
 * @param {string} path
 * @param {Query} query
 * @param {string} fileName
 */
export async function download(path, query, fileName) {
  const response = await call(href(`api/v1/${path}`, query), {});
  const url = URL.createObjectURL(await response.blob());
  h("a", { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/**
 * @param {string} username
 * @param {string} password
 */
export async function logIn(username, password) {
  session.begin((await send("POST", "auth/login", { username, password })).token);
}

/**
 * @param {string} url
 * @param {RequestInit} request
 */
async function call(url, request) {
  const headers = new Headers(request.headers);
  if (session.token) headers.set("Authorization", `Bearer ${session.token}`);
  const response = await fetch(url, { ...request, headers }).catch(() => {
    throw new Error(t("The server cannot be reached."));
  });
  if (response.ok) return response;
  if (response.status === 401 && session.token) {
    session.end();
    redraw();
  }
  // A reverse proxy's error page is not JSON.
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}
