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
    "pages/admin/users.js",
    "pages/portal.js",
    "routes.js",
    "ui/agents.js",
    "ui/buttons.js",
    "ui/chart.js",
    "ui/dialogs.js",
    "ui/forms.js",
    "ui/frame.js",
    "ui/icons.js",
    "ui/packages.js",
    "ui/parts.js",
    "ui/region.js",
    "ui/sign-in.js",
    "ui/snippet.js",
    "ui/table.js",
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
