// The table of upstreams and their form, for Setup and for Admin.

import { get, save, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { titleOf } from "../lib/ecosystems.js";
import { milliseconds, NONE, percent } from "../lib/format.js";
import { t } from "../lib/language.js";
import { notify, writeButton } from "./buttons.js";
import { confirmDeletion, formDialog } from "./dialogs.js";
import { checkbox, field, fieldRow, input } from "./forms.js";
import { healthBadge, latency } from "./health.js";
import { ecosystemField } from "./packages.js";
import { badge, card, emptyState, padded, twoLines } from "./parts.js";
import { region } from "./region.js";
import { table } from "./table.js";

/**
 * @typedef {object} Upstream
 * @property {number} id
 * @property {string} adapter_type
 * @property {string} repository
 * @property {string} name
 * @property {string} url
 * @property {string} proxy
 * @property {number} priority
 * @property {string} username
 * @property {boolean} has_credentials
 * @property {string[]} allowed_hosts
 * @property {"config" | "api" | "adopted" | "built_in"} source
 * @property {boolean} editable
 * @property {boolean} healthy
 * @property {number} avg_latency_ms
 * @property {number} success_rate
 * @property {string | null} last_checked_at
 * @property {string | null} last_error
 */

/** @typedef {() => unknown} Reload */

const REFRESH_SECONDS = 10;

export function upstreamOverview() {
  /** @type {Reload} */
  const reload = () => overview.reload();
  /** @param {{items: Upstream[], missing: string[]}} found */
  const draw = ({ items, missing }) => [
    card(
      { title: t("In use"), actions: writeButton(t("Add upstream"), () => edit({}, reload), { icon: "plus" }) },
      upstreamTable(items, reload),
    ),
    missing.length > 0 && missingCard(missing, reload),
  ];
  const overview = region(
    () => get("admin/upstreams"),
    draw,
    () => REFRESH_SECONDS,
  );
  return overview;
}

/**
 * @param {Upstream[]} upstreams
 * @param {Reload} reload
 */
function upstreamTable(upstreams, reload) {
  const sources = {
    config: t("Configured"),
    api: "",
    adopted: t("Adopted from this machine"),
    built_in: t("Built in"),
  };
  /** @param {Upstream} row */
  const name = (row) => [h("strong", {}, row.name), sources[row.source] && badge("plain", sources[row.source])];
  /** @param {Upstream} row */
  const actions = (row) => [
    writeButton(t("Test"), () => check(row, reload)),
    row.editable && [
      writeButton(t("Edit"), () => edit(row, reload)),
      writeButton(t("Delete"), () => remove(row, reload), { kind: "destructive" }),
    ],
  ];
  return table(
    upstreams,
    [
      [t("Ecosystem"), (row) => twoLines(titleOf(row.adapter_type), row.repository)],
      [
        t("Upstream"),
        (row) => [twoLines(name(row), row.url), !row.healthy && h("small", { class: "bad toned" }, row.last_error)],
        "main",
      ],
      [t("Status"), healthBadge],
      [t("Latency"), latency, "number"],
      [t("Success"), (row) => (row.last_checked_at ? percent(row.success_rate) : NONE), "number"],
      [t("Actions"), actions, "actions"],
    ],
    emptyState(t("No upstreams"), t("Only packages that are already here can be installed.")),
  );
}

/**
 * @param {string[]} names
 * @param {Reload} reload
 */
function missingCard(names, reload) {
  /** @param {string} name */
  const offer = (name) =>
    writeButton(titleOf(name), () => edit({ adapter_type: name }, reload), { kind: "small", icon: "plus" }) ||
    badge("plain", titleOf(name));
  const summary = t("Add one for each that you use, here or by starting the server with --upstream NAME=URL.");
  return card({ title: t("Without an upstream"), summary }, padded(h("div", { class: "row" }, names.map(offer))));
}

/**
 * @param {Upstream} upstream
 * @param {Reload} reload
 */
async function check({ id, name }, reload) {
  const { error, latency_ms: took } = (await send("POST", `admin/upstreams/${id}/check`)).check;
  if (error) notify(error, "bad");
  else notify(t("{name} answered in {time}", { name, time: milliseconds(took) }));
  await reload();
}

/**
 * @param {Partial<Upstream>} old
 * @param {Reload} reload
 */
function edit(old, reload) {
  const fields = [
    !old.id && ecosystemField(old.adapter_type),
    field(
      t("URL"),
      input("url", { type: "url", value: old.url, required: true, autofocus: true, placeholder: "https://" }),
    ),
    fieldRow(
      field(t("Name"), input("name", { value: old.name, placeholder: t("Optional") })),
      field(
        t("Priority"),
        input("priority", { type: "number", value: old.priority ?? 0, required: true }),
        t("The lowest is asked first."),
      ),
    ),
    h(
      "details",
      {},
      h("summary", {}, t("Credentials, proxy and more")),
      h("div", { class: "stack" }, furtherFields(old)),
    ),
  ];
  formDialog({ title: old.name ?? t("Add upstream"), submit: t("Save") }, fields, async (values) => {
    const { ecosystem = old.adapter_type, repository = old.repository, name, url, proxy, forget } = values;
    // The server keeps a credential that is left out, and removes an empty one.
    const [username, password, token] = [values.username, values.password, values.token].map(
      (text) => text || (forget ? "" : undefined),
    );
    const hosts = values.allowed_hosts.split(/[\s,]+/).filter(Boolean);
    const place = { adapter_type: ecosystem, repository, name, url, proxy, priority: Number(values.priority) };
    await save("admin/upstreams", old.id, { ...place, username, password, token, allowed_hosts: hosts });
    await reload();
  });
}

/** @param {Partial<Upstream>} old */
function furtherFields(old) {
  const placeholder = old.has_credentials && t("Unchanged");
  /** @param {string} name */
  const secret = (name) => input(name, { type: "password", autocomplete: "new-password", placeholder });
  return [
    fieldRow(
      field(t("Username"), input("username", { placeholder: old.username || placeholder })),
      field(t("Password"), secret("password")),
    ),
    field(t("Token"), secret("token")),
    old.has_credentials && checkbox("forget", t("Remove the stored credentials"), false),
    field(t("Proxy"), input("proxy", { value: old.proxy })),
    field(
      t("Allowed hosts"),
      input("allowed_hosts", { value: old.allowed_hosts?.join(" ") }),
      t("Private hosts that it may redirect to."),
    ),
    !old.id &&
      field(
        t("Repository"),
        input("repository"),
        t("Name one to serve it under a path of its own, and not as a mirror of the others."),
      ),
  ];
}

/**
 * @param {Upstream} upstream
 * @param {Reload} reload
 */
function remove({ id, name }, reload) {
  const consequence = t("Cached packages stay. If it is the last one, its ecosystem can fetch nothing new.");
  confirmDeletion(name, consequence, () => send("DELETE", `admin/upstreams/${id}?force=true`).then(reload));
}
