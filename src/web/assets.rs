//! The files of `assets/`, as embedded in the binary. A test checks that the list is whole.

macro_rules! embed {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "css/controls.css",
    "css/data.css",
    "css/layout.css",
    "css/theme.css",
    "lib/api.js",
    "lib/dom.js",
    "lib/ecosystems.js",
    "lib/format.js",
    "lib/language.js",
    "lib/navigation.js",
    "lib/session.js",
    "lib/theme.js",
    "logo.svg",
    "main.js",
    "pages/admin/airgap.js",
    "pages/admin/audit.js",
    "pages/admin/cache.js",
    "pages/admin/cache/package.js",
    "pages/admin/dashboard.js",
    "pages/admin/policy.js",
    "pages/admin/policy/exposure.js",
    "pages/admin/policy/held.js",
    "pages/admin/policy/malware.js",
    "pages/admin/policy/tampering.js",
    "pages/admin/projects.js",
    "pages/admin/projects/project.js",
    "pages/admin/requests.js",
    "pages/admin/settings.js",
    "pages/admin/upstreams.js",
    "pages/admin/users.js",
    "pages/admin/warmup.js",
    "pages/admin/webhooks.js",
    "pages/portal.js",
    "pages/setup.js",
    "routes.js",
    "ui/agents.js",
    "ui/buttons.js",
    "ui/chart.js",
    "ui/dialogs.js",
    "ui/forms.js",
    "ui/frame.js",
    "ui/health.js",
    "ui/icons.js",
    "ui/packages.js",
    "ui/parts.js",
    "ui/policy.js",
    "ui/projects.js",
    "ui/region.js",
    "ui/release-age.js",
    "ui/sign-in.js",
    "ui/snippet.js",
    "ui/table.js",
    "ui/upstreams.js",
    "zh-CN.json",
];

pub fn named(name: &str) -> Option<&'static str> {
    FILES.iter().find(|(file, _)| *file == name).map(|(_, content)| *content)
}

pub fn content_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1 {
        "css" => Some("text/css; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "json" => Some("application/json"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
