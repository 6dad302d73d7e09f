// Who is signed in. The login token is sent as a header and never as a cookie, so no other site can use it.

import { root } from "./navigation.js";

// Two servers may share one origin under different prefixes.
const TOKEN = `depsilo.token:${root.pathname}`;

export const session = {
  /** @type {{id: number, username: string, role: string, can_write: boolean} | null} */
  user: null,

  get token() {
    return localStorage.getItem(TOKEN);
  },

  /** @param {string} token */
  begin(token) {
    localStorage.setItem(TOKEN, token);
    this.user = null;
  },

  end() {
    localStorage.removeItem(TOKEN);
    this.user = null;
  },
};

export function canWrite() {
  return session.user?.can_write ?? false;
}
