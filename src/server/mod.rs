//! The path dispatch: which part of the product answers a request.

mod admission;
mod metrics;
mod origin;
mod probes;
mod scope;

use crate::activity::Client;
use crate::api;
use crate::http::{Handler, Reply, Request};
use crate::ops::App;
use crate::problem::Result;
use crate::proxy::Asker;
use origin::Origin;
use scope::Scope;
use std::sync::Arc;

pub struct Server(pub Arc<App>);

impl Handler for Server {
    fn at_once(&self, request: &Request) -> Option<Reply> {
        let origin = Origin::of(request, &self.0.config.get().server).ok()?;
        let token = admission::admit(&self.0, request).ok()?;
        let scope = Scope::of(&self.0, request, &origin, request.path()).ok()?;
        self.0.engine.serve_at_once(request, &asker(&origin, &scope, token))
    }

    fn answer(&self, request: &mut Request) -> Reply {
        self.dispatch(request).unwrap_or_else(Reply::from)
    }
}

impl Server {
    fn dispatch(&self, request: &mut Request) -> Result<Reply> {
        let app = &self.0;
        let origin = Origin::of(request, &app.config.get().server)?;
        let path = request.path().to_owned();
        match path.as_str() {
            "/health" | "/live" if request.is_read() => return Ok(probes::live(app)),
            "/ready" if request.is_read() => return Ok(probes::ready(app)),
            "/metrics" if request.is_read() => return metrics::prometheus(app),
            _ => {}
        }
        api::screen_for_mcp(app, request)?;
        if api::owns(&path) {
            return Ok(api::answer(app, request, origin.url.as_str(), origin.address));
        }
        if let Some(page) = crate::web::serve(request) {
            return Ok(page);
        }
        let token = admission::admit(app, request)?;
        let scope = Scope::of(app, request, &origin, &path)?;
        let proxied = app.engine.serve(request, &asker(&origin, &scope, token))?;
        Ok(proxied.unwrap_or_else(|| Reply::text(404, "not found\n")))
    }
}

fn asker<'a>(origin: &Origin, scope: &'a Scope, token: Option<i64>) -> Asker<'a> {
    Asker {
        client: Client { address: origin.address, token, project: scope.project },
        server_url: &scope.server_url,
        path: scope.path,
    }
}
