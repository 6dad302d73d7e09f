// Settings for coding agents. They name the token by a variable, so they are safe to commit.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { href } from "../lib/navigation.js";
import { segments } from "./forms.js";
import { snippet } from "./snippet.js";

export const TOKEN_VARIABLE = "DEPSILO_READ_TOKEN";

/** @param {string} homepage The server's own address, with a slash at its end. */
export function agentSettings(homepage) {
  const clients = mcpClients(`${homepage}mcp`);
  const names = Object.keys(clients);
  const settings = h("div", {}, clients[names[0]]);
  const strip = segments({ label: t("Agent"), choices: names.map((name) => [name, name]), chosen: names[0] }, (name) =>
    fill(settings, clients[name]),
  );
  return [
    snippet(
      t("Run in a project: adds a section to its CLAUDE.md, AGENTS.md or .cursorrules"),
      `depsilo init-agent --endpoint ${homepage.slice(0, -1)}`,
    ),
    h(
      "p",
      {},
      t("For MCP, the agent needs a readonly token in {variable}.", { variable: TOKEN_VARIABLE }),
      " ",
      h("a", { href: href("admin/users") }, t("Create a token")),
    ),
    strip,
    settings,
  ];
}

/**
 * @param {string} url
 * @returns {Record<string, HTMLElement>}
 */
function mcpClients(url) {
  /** @type {(path: string, settings: object) => HTMLElement} */
  const file = (path, settings) => snippet(t("Add to {path}", { path }), JSON.stringify(settings, null, 2));
  /** @type {(reference: string) => object} */
  const server = (reference) => ({ url, headers: { Authorization: `Bearer \${${reference}}` } });
  return {
    "Claude Code": snippet(
      t("Run once"),
      `claude mcp add --transport http --scope user depsilo ${url} \\\n  --header 'Authorization: Bearer \${${TOKEN_VARIABLE}}'`,
    ),
    Cursor: file(".cursor/mcp.json", { mcpServers: { depsilo: server(`env:${TOKEN_VARIABLE}`) } }),
    // Some versions of VS Code leave `${env:...}` unexpanded in headers, so it asks for the token and keeps it itself.
    "VS Code": file(".vscode/mcp.json", {
      servers: { depsilo: { type: "http", ...server("input:depsilo-token") } },
      inputs: [{ id: "depsilo-token", type: "promptString", description: TOKEN_VARIABLE, password: true }],
    }),
    Codex: snippet(t("Run once"), `codex mcp add depsilo --url ${url} --bearer-token-env-var ${TOKEN_VARIABLE}`),
  };
}
