//! Projects, their packages and their bills of materials.

use super::Access::{Read, Write};
use super::{Call, Route, ok, reply};
use crate::http::Reply;
use crate::json::json;
use crate::problem::Result;
use crate::projects::{self, Filter, Packages, Project, sbom};
use crate::{clock, ecosystems};
use serde_json::{Map, Value};

pub const ROUTES: &[Route] = &[
    Route::get("admin/projects", Read, list),
    Route::post("admin/projects", Write, create),
    Route::get("admin/projects/{id}", Read, |call| ok(describe(call, &call.app.projects.get(call.id()?)?)?)),
    Route::put("admin/projects/{id}", Write, change),
    Route::delete("admin/projects/{id}", Write, remove),
    Route::post("admin/projects/{id}/token", Write, renew_token),
    Route::get("admin/projects/{id}/packages", Read, list_packages),
    Route::get("admin/projects/{id}/sbom", Read, export),
];

fn list(call: &mut Call) -> Result<Reply> {
    let items = call.app.projects.all()?.iter().map(|project| describe(call, project)).collect::<Result<Vec<_>>>()?;
    ok(json!({ "items": items, "total": items.len() }))
}

fn create(call: &mut Call) -> Result<Reply> {
    let (project, token) = call.app.projects.add(&call.json()?)?;
    let mut body = describe(call, &project)?;
    body["token"] = token.into();
    reply(201, body)
}

fn change(call: &mut Call) -> Result<Reply> {
    let project = call.app.projects.update(call.id()?, &call.json()?)?;
    ok(describe(call, &project)?)
}

fn remove(call: &mut Call) -> Result<Reply> {
    let project = call.app.projects.remove(call.id()?)?;
    call.record.reason = format!("name: {}, slug: {}", project.name, project.slug);
    ok(json!({ "message": format!("deleted the project {}", project.slug) }))
}

fn renew_token(call: &mut Call) -> Result<Reply> {
    let (project, token) = call.app.projects.renew_token(call.id()?)?;
    ok(json!({ "token": token, "proxy_url": projects::url_of(call.server_url, &project.slug) }))
}

fn list_packages(call: &mut Call) -> Result<Reply> {
    let (paging, (_, packages)) = (call.paging()?, chosen_packages(call)?);
    let total = packages.by_ecosystem()?.iter().map(|(_, count, _)| count).sum();
    ok(paging.page_of(packages.list(paging.offset(), paging.size)?, total))
}

fn export(call: &mut Call) -> Result<Reply> {
    let format = sbom::Format::named(call.query("format").unwrap_or_default())?;
    let (project, packages) = chosen_packages(call)?;
    let disposition = format!("attachment; filename=\"{}.{}\"", project.slug, format.file_ending());
    let document = format.write(&project, &packages.list(0, i64::MAX)?)?;
    Ok(Reply::bytes(200, "application/json", document).header("Content-Disposition", disposition))
}

fn chosen_packages<'a>(call: &'a Call) -> Result<(Project, Packages<'a>)> {
    let project = call.app.projects.get(call.id()?)?;
    let ecosystem = call.query("ecosystem").map(ecosystems::named).transpose()?;
    let filter = Filter { ecosystem: ecosystem.map(|ecosystem| ecosystem.about().name), search: call.query("search") };
    let packages = Packages { activity: &call.app.activity, project: project.id, filter };
    Ok((project, packages))
}

fn describe(call: &Call, project: &Project) -> Result<Value> {
    let used =
        Packages { activity: &call.app.activity, project: project.id, filter: Filter::default() }.by_ecosystem()?;
    let mut body = json!(project);
    body["proxy_url"] = projects::url_of(call.server_url, &project.slug).into();
    body["package_count"] = used.iter().map(|(_, count, _)| count).sum::<i64>().into();
    body["last_activity_at"] = used.iter().map(|(.., last)| *last).max().map(clock::rfc3339).into();
    body["ecosystem_breakdown"] =
        used.into_iter().map(|(ecosystem, count, _)| (ecosystem, count.into())).collect::<Map<_, _>>().into();
    Ok(body)
}
