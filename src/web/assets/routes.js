// Every page: its address, its title and its module. The server knows a page by its file in pages/.

import { t } from "./lib/language.js";

/**
 * @typedef {object} Route
 * @property {string} path
 * @property {string} title
 * @property {() => Promise<{default: () => import("./lib/dom.js").Content}>} load
 * @property {import("./ui/icons.js").IconName} [icon] Pages that have one are listed in the sidebar.
 * @property {string} [group] The sidebar heading that starts at this page.
 */

/** @returns {Route[]} */
export function routes() {
  return [
    { path: "", title: t("Portal"), load: () => import("./pages/portal.js") },
    { path: "setup", title: t("Setup"), load: () => import("./pages/setup.js") },
    { path: "admin", title: t("Dashboard"), icon: "chart", load: () => import("./pages/admin/dashboard.js") },
    {
      path: "admin/cache",
      title: t("Cache"),
      icon: "box",
      group: t("Mirror"),
      load: () => import("./pages/admin/cache.js"),
    },
    { path: "admin/cache/package", title: t("Package"), load: () => import("./pages/admin/cache/package.js") },
    { path: "admin/warmup", title: t("Warmup"), icon: "bolt", load: () => import("./pages/admin/warmup.js") },
    { path: "admin/requests", title: t("Requests"), icon: "pulse", load: () => import("./pages/admin/requests.js") },
    { path: "admin/upstreams", title: t("Upstreams"), icon: "cloud", load: () => import("./pages/admin/upstreams.js") },
    { path: "admin/airgap", title: t("Air gap"), icon: "gap", load: () => import("./pages/admin/airgap.js") },
    {
      path: "admin/policy",
      title: t("Policy"),
      icon: "shield",
      group: t("Supply chain"),
      load: () => import("./pages/admin/policy.js"),
    },
    { path: "admin/policy/held", title: t("Held releases"), load: () => import("./pages/admin/policy/held.js") },
    { path: "admin/policy/malware", title: t("Malware"), load: () => import("./pages/admin/policy/malware.js") },
    {
      path: "admin/policy/tampering",
      title: t("Changed files"),
      load: () => import("./pages/admin/policy/tampering.js"),
    },
    { path: "admin/policy/exposure", title: t("Exposure"), load: () => import("./pages/admin/policy/exposure.js") },
    { path: "admin/projects", title: t("Projects"), icon: "folder", load: () => import("./pages/admin/projects.js") },
    { path: "admin/projects/project", title: t("Project"), load: () => import("./pages/admin/projects/project.js") },
    { path: "admin/audit", title: t("Audit"), icon: "list", load: () => import("./pages/admin/audit.js") },
    {
      path: "admin/users",
      title: t("Users"),
      icon: "person",
      group: t("Server"),
      load: () => import("./pages/admin/users.js"),
    },
    { path: "admin/webhooks", title: t("Webhooks"), icon: "bell", load: () => import("./pages/admin/webhooks.js") },
    { path: "admin/settings", title: t("Settings"), icon: "sliders", load: () => import("./pages/admin/settings.js") },
  ];
}
