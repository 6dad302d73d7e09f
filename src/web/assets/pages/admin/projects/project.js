// One project: its address, what it has installed, and its SBOM.

import { download, get, getIfFound, send } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { titleOf } from "../../../lib/ecosystems.js";
import { count, relativeTime } from "../../../lib/format.js";
import { t } from "../../../lib/language.js";
import { currentQuery, href, navigate, redraw } from "../../../lib/navigation.js";
import { downloadButton, writeButton } from "../../../ui/buttons.js";
import { confirmDeletion, confirmDialog, formDialog } from "../../../ui/dialogs.js";
import { ecosystemFilter, packageLink } from "../../../ui/packages.js";
import { card, emptyState, pageHead, subpageTitle } from "../../../ui/parts.js";
import { projectFields, showProjectToken } from "../../../ui/projects.js";
import { region } from "../../../ui/region.js";
import { snippet } from "../../../ui/snippet.js";
import { listing, searchFilter } from "../../../ui/table.js";

/**
 * @typedef {import("../../../ui/projects.js").Project} Project
 * @typedef {Record<"ecosystem" | "package_name" | "version" | "first_seen_at" | "last_seen_at", string> & {download_count: number}} Used
 */

export default function projectPage() {
  const path = `admin/projects/${Number(currentQuery().id)}`;
  return region(
    () => getIfFound(path),
    (project) => (project ? details(path, project) : missing()),
  );
}

function missing() {
  const toList = h("a", { class: "button", href: href("admin/projects") }, t("Projects"));
  return [
    pageHead(t("Project"), null),
    h("div", { class: "card" }, emptyState(t("There is no such project"), t("It may have been deleted."), toList)),
  ];
}

/**
 * @param {string} path
 * @param {Project} project
 */
function details(path, project) {
  return [
    pageHead(subpageTitle("admin/projects", t("Projects"), project.name), project.description, actions(path, project)),
    snippet(t("Use this in place of the server's address"), project.proxy_url),
    packages(path, project),
  ];
}

/**
 * @param {string} path
 * @param {Project} project
 */
function actions(path, project) {
  const { name } = project;
  const edit = () =>
    formDialog({ title: name, submit: t("Save") }, projectFields(project), (values) =>
      send("PUT", path, values).then(redraw),
    );
  const renew = () =>
    confirmDialog(
      {
        title: t("Replace the token?"),
        consequence: t("The present token stops working at once."),
        submit: t("Replace"),
      },
      async () => showProjectToken(name, await send("POST", `${path}/token`)),
    );
  const consequence = t("Its address stops working, also in lockfiles that hold it. Cached packages stay.");
  const remove = () =>
    confirmDeletion(name, consequence, () => send("DELETE", path).then(() => navigate("admin/projects")));
  const settings = h("a", { class: "button", href: href("", { project: project.slug }) }, t("Client settings"));
  return [
    settings,
    writeButton(t("Edit"), edit),
    writeButton(t("New token"), renew),
    writeButton(t("Delete"), remove, { kind: "destructive" }),
  ];
}

/**
 * @param {string} path
 * @param {Project} project
 */
function packages(path, { slug }) {
  /** @type {import("../../../ui/table.js").Column<Used>[]} */
  const columns = [
    [t("Package"), (row) => packageLink(row.ecosystem, row.package_name, row.version), "main"],
    [t("Ecosystem"), (row) => titleOf(row.ecosystem)],
    [t("Downloads"), (row) => count(row.download_count), "number"],
    [t("First install"), (row) => relativeTime(row.first_seen_at)],
    [t("Last install"), (row) => relativeTime(row.last_seen_at)],
  ];
  const list = listing({
    load: (query) => get(`${path}/packages`, query),
    filters: [searchFilter(t("Search packages")), ecosystemFilter()],
    columns,
    empty: emptyState(
      t("Nothing installed yet"),
      t("Put the address above in the project's client settings, then install."),
    ),
  });
  const actions = [
    downloadButton("CycloneDX", () => download(`${path}/sbom`, { format: "cyclonedx" }, `${slug}.cdx.json`)),
    downloadButton("SPDX", () => download(`${path}/sbom`, { format: "spdx" }, `${slug}.spdx.json`)),
  ];
  return card({ title: t("Packages and SBOM"), actions }, list);
}
