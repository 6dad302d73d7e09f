// People who can sign in, and API tokens for agents and scripts.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { relativeTime } from "../../lib/format.js";
import { t } from "../../lib/language.js";
import { redraw } from "../../lib/navigation.js";
import { session } from "../../lib/session.js";
import { TOKEN_VARIABLE } from "../../ui/agents.js";
import { writeButton } from "../../ui/buttons.js";
import { confirmDeletion, confirmDialog, formDialog, secretDialog } from "../../ui/dialogs.js";
import { checkbox, field, fieldRow, input, newPasswordField, select } from "../../ui/forms.js";
import { badge, card, emptyState, pageHead } from "../../ui/parts.js";
import { region } from "../../ui/region.js";
import { snippet } from "../../ui/snippet.js";
import { table } from "../../ui/table.js";

/**
 * @typedef {{id: number, username: string, role: string, enabled: boolean, last_login_at: string | null, created_at: string}} User
 * @typedef {{id: number, user_id: number, name: string, permissions: string, expires_at: string | null, last_used_at: string | null}} Token
 * @typedef {() => unknown} Reload
 */

export default function usersPage() {
  const reload = () => content.reload();
  /** @type {import("../../ui/region.js").Region} */
  const content = region(
    () => Promise.all([get("admin/tokens"), get("admin/users")]),
    ([tokens, users]) => [tokensCard(tokens, users, reload), usersCard(users, reload)],
  );
  return [pageHead(t("Users"), t("People who sign in here, and tokens for agents and scripts.")), content];
}

/**
 * @param {Token[]} tokens
 * @param {User[]} users
 * @param {Reload} reload
 */
function tokensCard(tokens, users, reload) {
  const rows = table(
    tokens,
    [
      [t("Name"), ({ name }) => h("strong", {}, name), "main"],
      [
        t("Access"),
        ({ permissions }) =>
          permissions === "readonly"
            ? badge("plain", t("Read only"))
            : badge("warn", permissions === "follow" ? t("Follower") : t("Read and write")),
      ],
      [t("Owner"), (token) => users.find(({ id }) => id === token.user_id)?.username],
      [t("Last used"), ({ last_used_at: time }) => (time ? relativeTime(time) : t("Never"))],
      [t("Expires"), ({ expires_at: time }) => expiry(time)],
      [
        t("Actions"),
        (token) => writeButton(t("Revoke"), () => revokeToken(token, reload), { kind: "destructive" }),
        "actions",
      ],
    ],
    emptyState(
      t("No API tokens"),
      t("A readonly token lets a coding agent use MCP. It can ask, and can change nothing."),
    ),
  );
  const actions = writeButton(t("Create token"), () => createToken(reload), { kind: "primary", icon: "plus" });
  return card({ title: t("API tokens"), actions }, rows);
}

/** @param {string | null} time */
function expiry(time) {
  if (!time) return t("Never");
  return Date.parse(time) < Date.now() ? badge("bad", t("Expired")) : relativeTime(time);
}

/** @param {Reload} reload */
function createToken(reload) {
  /** @type {import("../../ui/forms.js").Choices} */
  const lifetimes = [7, 30, 90].map((days) => [`${days}d`, t("In {days} days", { days })]);
  const fields = [
    field(t("Name"), input("name", { required: true, maxlength: 64 }), t("Who or what will use it.")),
    fieldRow(
      field(
        t("Access"),
        select("permissions", [
          ["readonly", t("Read only")],
          ["readwrite", t("Read and write")],
          ["follow", t("Follower")],
        ]),
      ),
      field(t("Expires"), select("ttl", [...lifetimes, ["never", t("Never")]], "90d")),
    ),
  ];
  formDialog({ title: t("Create token"), submit: t("Create") }, fields, async (values) => {
    const { name, token, permissions } = await send("POST", "admin/tokens", values);
    const privileged = permissions === "follow" ? "DEPSILO_FOLLOW_TOKEN" : "DEPSILO_TOKEN";
    const variable = permissions === "readonly" ? TOKEN_VARIABLE : privileged;
    secretDialog(name, [
      snippet(t("Token"), token),
      snippet(t("Set in a shell or CI job"), `export ${variable}=${token}`),
    ]);
    await reload();
  });
}

/**
 * @param {Token} token
 * @param {Reload} reload
 */
function revokeToken({ id, name }, reload) {
  const consequence = t("Whatever uses this token loses access at once.");
  confirmDialog({ title: t("Revoke {name}?", { name }), consequence, submit: t("Revoke") }, () =>
    send("DELETE", `admin/tokens/${id}`).then(reload),
  );
}

/**
 * @param {User[]} users
 * @param {Reload} reload
 */
function usersCard(users, reload) {
  /** @param {User} user */
  const rowActions = (user) => [
    writeButton(t("Edit"), () => editUser(user, reload)),
    !isSelf(user) && writeButton(t("Delete"), () => deleteUser(user, reload), { kind: "destructive" }),
  ];
  /** @param {User} user */
  const name = (user) => [
    h("strong", {}, user.username),
    isSelf(user) && badge("info", t("You")),
    !user.enabled && badge("plain", t("Disabled")),
  ];
  const rows = table(users, [
    [t("Username"), name, "main"],
    [t("Role"), ({ role }) => (role === "admin" ? t("Administrator") : t("Read only"))],
    [t("Last sign-in"), ({ last_login_at: time }) => (time ? relativeTime(time) : t("Never"))],
    [t("Created"), (user) => relativeTime(user.created_at)],
    [t("Actions"), rowActions, "actions"],
  ]);
  return card(
    { title: t("People"), actions: writeButton(t("Add user"), () => addUser(reload), { icon: "plus" }) },
    rows,
  );
}

/** @param {User} user */
function isSelf(user) {
  return user.id === session.user?.id;
}

/** @param {string} chosen */
function roleField(chosen) {
  return field(
    t("Role"),
    select(
      "role",
      [
        ["readonly", t("Read only")],
        ["admin", t("Administrator")],
      ],
      chosen,
    ),
  );
}

/** @param {Reload} reload */
function addUser(reload) {
  const fields = [
    field(t("Username"), input("username", { required: true })),
    newPasswordField(t("Password"), true),
    roleField("readonly"),
  ];
  formDialog({ title: t("Add user"), submit: t("Add") }, fields, (values) =>
    send("POST", "admin/users", values).then(reload),
  );
}

/**
 * @param {User} user
 * @param {Reload} reload
 */
function editUser(user, reload) {
  // The server refuses to let people lock themselves out.
  const fields = isSelf(user)
    ? [newPasswordField(t("New password"), true), h("p", { class: "muted" }, t("You will have to sign in again."))]
    : [
        roleField(user.role),
        newPasswordField(t("New password"), false),
        checkbox("enabled", t("Can sign in"), user.enabled),
      ];
  formDialog({ title: user.username, submit: t("Save") }, fields, async ({ role, password, enabled }) => {
    const changes = isSelf(user) ? { password } : { role, password: password || undefined, enabled: Boolean(enabled) };
    await send("PUT", `admin/users/${user.id}`, changes);
    if (isSelf(user)) {
      session.end();
      redraw();
    } else {
      await reload();
    }
  });
}

/**
 * @param {User} user
 * @param {Reload} reload
 */
function deleteUser({ id, username }, reload) {
  const consequence = t("Their API tokens are deleted too.");
  confirmDeletion(username, consequence, () => send("DELETE", `admin/users/${id}`).then(reload));
}
