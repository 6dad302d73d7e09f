//! Client settings for an ecosystem, with this server's address filled in.

use super::App;
use crate::ecosystems::{self, Endpoint};
use crate::json::json;
use crate::problem::Result;
use crate::sorting::Arrange;
use serde_json::Value;

/// Every ecosystem that a client can be set up for, in use or not, with the names of its repositories.
pub fn catalogue(app: &App) -> Result<Value> {
    let (active, repositories) = (super::status::active_ecosystems(app)?, app.engine.repositories());
    let items = ecosystems::ALL.iter().map(|ecosystem| {
        let about = ecosystem.about();
        let mut own: Vec<_> = repositories.all().iter().filter(|it| it.ecosystem.about().name == about.name).collect();
        own.arrange_by_key(|repository| repository.upstreams.is_empty());
        json!({
            "name": about.name,
            "title": about.title,
            "purpose": about.purpose,
            "active": active.iter().any(|ecosystem| ecosystem.about().name == about.name),
            "repositories": own.iter().map(|repository| &repository.place.name).collect::<Vec<_>>(),
        })
    });
    Ok(json!({ "items": items.collect::<Vec<_>>(), "token_required": app.config.get().auth.require_for_proxy }))
}

/// `repository` names one of the ecosystem's further repositories. `server_url` is a `BaseUrl`'s text.
pub fn client_settings(app: &App, server_url: &str, ecosystem: &str, repository: Option<&str>) -> Result<Value> {
    let name = ecosystems::named(ecosystem)?.about().name;
    let repositories = app.engine.repositories();
    let repository = repositories.named(&repository.map_or(name.into(), |own| format!("{name}/{own}")))?;
    let url = format!("{server_url}/{}", repository.mounts[0]);
    let setup = repository.ecosystem.setup(&Endpoint { server: server_url, url: &url, name: &repository.place.name });
    let mut settings = json!({
        "ecosystem": name,
        "endpoint": server_url,
        "setup": setup,
        "review_required": setup.review_required,
        "reference": format!("{server_url}/"),
    });
    if let Some(path) = setup.config_path {
        settings["config_path"] = path.into();
    }
    Ok(settings)
}
