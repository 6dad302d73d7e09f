// First start: the administrator, then upstreams, then the offer of a minimum release age.

import { get, logIn, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { currentQuery, href, navigate } from "../lib/navigation.js";
import { session } from "../lib/session.js";
import { field, form, input, newPasswordField } from "../ui/forms.js";
import { card, padded, pageHead } from "../ui/parts.js";
import { region } from "../ui/region.js";
import { releaseAgeField, saveReleaseAge, SUGGESTED_AGE, usualAge } from "../ui/release-age.js";
import { upstreamOverview } from "../ui/upstreams.js";

export default function setup() {
  const steps = [
    { title: t("Administrator"), draw: administrator },
    { title: t("Upstreams"), draw: upstreams },
    { title: t("Release age"), draw: releaseAge },
  ];
  // The later steps use the admin API, so a reload picks up where it left off.
  const later = currentQuery().step === "age" ? 2 : 1;
  const current = session.user ? later : 0;
  const marks = steps.map(({ title }, index) => h("li", { "aria-current": index === current && "step" }, title));
  const head = pageHead(t("Set up Depsilo"), t("Three short steps. Everything can be changed later in Admin."));
  return h("div", { class: "stack narrow" }, head, h("ol", { class: "steps" }, marks), steps[current].draw());
}

function administrator() {
  const token = input("token", { required: true, autofocus: true, pattern: "[ -~]+" });
  const fields = [
    field(t("Bootstrap token"), token, t("The server printed it when it started. In a container, look in its log.")),
    field(t("Username"), input("username", { value: "admin", required: true, autocomplete: "username" })),
    newPasswordField(t("Password"), true),
    field(
      t("Password again"),
      input("password_again", { type: "password", required: true, autocomplete: "new-password" }),
    ),
  ];
  const create = form(
    { submit: t("Create administrator") },
    fields,
    async ({ token, username, password, password_again: again }) => {
      if (password !== again) throw new Error(t("The two passwords differ."));
      await send(
        "POST",
        "setup/complete",
        { admin: { username, password } },
        { "X-Depsilo-Bootstrap-Token": token },
      ).catch((error) => {
        throw error.code === "BOOTSTRAP_TOKEN_REQUIRED"
          ? new Error(t("That is not the bootstrap token. Each start of the server prints a new one."))
          : error;
      });
      await logIn(username, password);
      navigate("setup", { replace: true });
    },
  );
  return h("div", { class: "card" }, padded(create));
}

function upstreams() {
  const next = h("a", { class: "button primary", href: href("setup", { step: "age" }) }, t("Continue"));
  return [upstreamOverview(), h("div", { class: "row buttons" }, next)];
}

function releaseAge() {
  const beside = h("a", { class: "button", href: href("") }, t("Not now"));
  /** @param {import("../ui/release-age.js").PolicyStatus} status */
  const offer = (status) =>
    padded(
      form({ submit: t("Save and finish"), beside }, releaseAgeField(usualAge(status) || SUGGESTED_AGE), (values) =>
        saveReleaseAge(values).then(() => navigate("")),
      ),
    );
  const summary = t("Most malicious releases are withdrawn within days. Waiting keeps them out.");
  return card(
    { title: t("Hold back brand-new releases?"), summary },
    region(() => get("admin/policy/status"), offer),
  );
}
