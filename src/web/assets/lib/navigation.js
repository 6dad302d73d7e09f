// Addresses and history. Paths are relative to the server's root, which a reverse proxy may have put under a prefix.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export const root = new URL(document.baseURI);

/** @type {() => unknown} */
let showPage;

/**
 * A full address. Empty parameters are left out.
 * @param {string} path
 * @param {Query} [query]
 */
export function href(path, query = {}) {
  const url = new URL(path, root);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, String(value));
  return url.href;
}

export function currentPath() {
  return location.pathname.slice(root.pathname.length).replace(/\/$/, "");
}

/** @returns {Record<string, string>} */
export function currentQuery() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/**
 * Notes a page's state in its address, so that it can be reloaded and shared.
 * @param {Query} changes
 */
export function updateQuery(changes) {
  history.replaceState(null, "", href(currentPath(), { ...currentQuery(), ...changes }));
}

/**
 * @param {string} target
 * @param {{replace?: boolean}} [options]
 */
export function navigate(target, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href(target));
  scrollTo(0, 0);
  showPage();
}

/** Draws the current page anew. */
export function redraw() {
  showPage();
}

/**
 * Makes plain clicks on links, and the back button, call `show` instead of loading a document.
 * @param {() => unknown} show
 */
export function followLinks(show) {
  showPage = show;
  addEventListener("popstate", show);
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const isPlain = !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!link || !isPlain || link.target || !link.href.startsWith(root.href)) return;
    event.preventDefault();
    navigate(link.href);
  });
}
