// The public front page: settings for package managers and coding agents, and how the upstreams are doing.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ecosystemChoices, ecosystems, installsNeedToken, titleOf } from "../lib/ecosystems.js";
import { bytes, compact, NONE, percent } from "../lib/format.js";
import { t } from "../lib/language.js";
import { currentQuery, href, updateQuery } from "../lib/navigation.js";
import { agentSettings } from "../ui/agents.js";
import { segments } from "../ui/forms.js";
import { healthBadge, latency } from "../ui/health.js";
import { callout, card, emptyState, padded, pageHead, serverText, tiles, twoLines } from "../ui/parts.js";
import { region } from "../ui/region.js";
import { snippet } from "../ui/snippet.js";
import { table } from "../ui/table.js";

/**
 * @typedef {object} Settings
 * @property {{shell?: string, env?: string, config?: string, verify?: string, note?: string}} setup
 * @property {string} [config_path]
 * @property {boolean} review_required
 */

/**
 * @typedef {object} Stats
 * @property {{total_requests: number, hit_rate: number, bytes_saved: number}} week
 * @property {{total_size_bytes: number, total_files: number}} cache
 * @property {{name: string, adapter: string, url: string, healthy: boolean, avg_latency_ms: number, last_checked_at: string | null}[]} upstreams
 */

const REFRESH_SECONDS = 30;

export default function portal() {
  const agents = region(
    () => get("discover"),
    (found) => padded(agentSettings(found.homepage)),
  );
  const { project } = currentQuery();
  const summary = project
    ? t("These settings count installs toward the project {project}.", { project })
    : t("Choose one and copy its settings.");
  return [
    pageHead(
      t("Install through this mirror"),
      t("Each package is fetched once, checked against policy, and served from here from then on."),
    ),
    card({ title: t("Package managers"), summary }, chooser()),
    card(
      {
        title: t("Coding agents"),
        summary: t("Teach an agent to install from here, and to ask why when a package is refused."),
      },
      agents,
    ),
    region(
      () => get("stats"),
      health,
      () => REFRESH_SECONDS,
    ),
  ];
}

function chooser() {
  const choices = ecosystemChoices();
  const details = h("div");

  /** @param {string} name */
  const show = (name) => fill(details, ecosystems.filter((each) => each.name === name).map(repositoryChooser));
  const [chosen] = choices.find(([name]) => name === currentQuery().ecosystem) ?? choices[0];
  show(chosen);
  const chips = segments({ label: t("Ecosystem"), choices, chosen, kind: "chips" }, (ecosystem) => {
    updateQuery({ ecosystem, repository: null });
    show(ecosystem);
  });
  const tokenNotice =
    installsNeedToken &&
    callout("info", t("This mirror needs an API token. Give it to your client as the password, or as a Bearer token."));
  return padded(chips, tokenNotice, details);
}

/** @param {import("../lib/ecosystems.js").Ecosystem} ecosystem */
function repositoryChooser({ name, title, active, repositories }) {
  let repository = repositories.find((each) => each === currentQuery().repository) ?? repositories[0];
  const settings = region(() => get(`setup/${name}`, { repository, project: currentQuery().project }), snippets);
  /** @type {import("../ui/forms.js").Choices} */
  const choices = repositories.map((each) => [each, each || t("Default")]);
  const strip = segments({ label: t("Repository"), choices, chosen: repository }, (value) => {
    repository = value;
    updateQuery({ repository });
    settings.reload();
  });
  const advice = t("{title} has no upstream yet. Add one in Admin, or start the server with --upstream {name}=URL.", {
    title,
    name,
  });
  const toUpstreams = h("a", { class: "button small", href: href("admin/upstreams") }, t("Upstreams"));
  return h(
    "div",
    { class: "stack" },
    !active && callout("warn", advice, toUpstreams),
    choices.length > 1 && strip,
    settings,
  );
}

/** @param {Settings} settings */
function snippets({ setup, config_path: path, review_required: needsReview }) {
  const ways = [
    [t("Run once"), setup.shell],
    [t("Set in a shell or CI job"), setup.env],
    [path ? t("Add to {path}", { path }) : t("Add to its config file"), setup.config],
  ];
  const offered = ways.flatMap(([caption, text]) => (caption && text ? snippet(caption, text) : []));
  return [
    needsReview && callout("info", t("These settings change the whole machine. Read them before you apply them.")),
    h(
      "div",
      { class: "alternatives" },
      offered.flatMap((way, index) => [index > 0 && h("small", {}, t("or")), way]),
    ),
    setup.verify && snippet(t("Then check that it works"), setup.verify),
    setup.note && h("p", { class: "muted" }, serverText(setup.note)),
  ];
}

/** @param {Stats} stats */
function health({ week, cache, upstreams }) {
  const figures = tiles([
    { label: t("Requests"), value: compact(week.total_requests), detail: t("Last 7 days") },
    { label: t("Hit rate"), value: week.total_requests ? percent(week.hit_rate) : NONE, detail: t("Last 7 days") },
    { label: t("Traffic saved"), value: bytes(week.bytes_saved), detail: t("Last 7 days") },
    {
      label: t("Cached"),
      value: bytes(cache.total_size_bytes),
      detail: t("Files: {count}", { count: cache.total_files }),
    },
  ]);
  const rows = table(
    upstreams,
    [
      [t("Upstream"), ({ name, url }) => twoLines(name, url), "main"],
      [t("Ecosystem"), ({ adapter }) => titleOf(adapter)],
      [t("Status"), healthBadge],
      [t("Latency"), latency, "number"],
    ],
    emptyState(t("No upstreams"), t("Only packages that are already here can be installed.")),
  );
  return [figures, card({ title: t("Upstream health") }, rows)];
}
