// The list of projects.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, relativeTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { href } from "../../lib/navigation.js";
import { writeButton } from "../../ui/buttons.js";
import { formDialog } from "../../ui/dialogs.js";
import { code, emptyState, pageHead, twoLines } from "../../ui/parts.js";
import { projectFields, showProjectToken } from "../../ui/projects.js";
import { region } from "../../ui/region.js";
import { table } from "../../ui/table.js";

export default function projects() {
  const list = region(() => get("admin/projects"), projectTable);
  const create = () =>
    formDialog({ title: t("Add project"), submit: t("Add") }, projectFields({}), async (values) => {
      showProjectToken(values.name, await send("POST", "admin/projects", values));
      await list.reload();
    });
  const add = writeButton(t("Add project"), create, { kind: "primary", icon: "plus" });
  return [
    pageHead(t("Projects"), t("Which packages each project really installs, and its SBOM."), add),
    h("div", { class: "card" }, list),
  ];
}

/** @param {{items: import("../../ui/projects.js").Project[]}} found */
function projectTable({ items }) {
  return table(
    items,
    [
      [
        t("Project"),
        ({ id, name, description }) =>
          twoLines(h("a", { href: href("admin/projects/project", { id }) }, name), description),
        "main",
      ],
      [t("Path"), ({ slug }) => code(`/p/${slug}`)],
      [t("Packages"), (row) => count(row.package_count), "number"],
      [t("Last install"), (row) => relativeTime(row.last_activity_at)],
    ],
    emptyState(
      t("No projects"),
      t("A project has its own address here. Whatever is installed through it is listed, ready to export."),
    ),
  );
}
