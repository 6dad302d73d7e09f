// Stands in for any Admin page until someone has signed in, so that a shared link still leads to its page.

import { logIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { redraw } from "../lib/navigation.js";
import { field, form, input } from "./forms.js";
import { padded } from "./parts.js";

export function signIn() {
  const fields = [
    field(t("Username"), input("username", { required: true, autofocus: true, autocomplete: "username" })),
    field(t("Password"), input("password", { required: true, type: "password", autocomplete: "current-password" })),
  ];
  const credentials = form({ submit: t("Sign in") }, fields, async ({ username, password }) => {
    await logIn(username, password);
    redraw();
  });
  return h("div", { class: "card sign-in" }, padded(h("h1", {}, t("Sign in to Admin")), credentials));
}
