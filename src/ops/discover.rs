//! What this server offers and where, for a program that knows only its address.

use super::{App, status};
use crate::json::json;
use crate::problem::Result;
use crate::{COMMIT, VERSION};
use serde_json::Value;

/// The revision of MCP that a client gets when it asks for none.
pub const MCP_PROTOCOL: &str = "2024-11-05";

pub fn discover(app: &App, server_url: &str) -> Result<Value> {
    let ecosystems = status::active_ecosystems(app)?.into_iter().map(|ecosystem| {
        let about = ecosystem.about();
        json!({ "name": about.name, "path": format!("/{}/", about.prefix), "purpose": about.purpose })
    });
    let agent_prompt = format!("{server_url}/api/v1/agent-prompt");
    Ok(json!({
        "service": "depsilo",
        "version": VERSION,
        "commit": COMMIT,
        "description": env!("CARGO_PKG_DESCRIPTION"),
        "homepage": format!("{server_url}/"),
        "repository": env!("CARGO_PKG_REPOSITORY"),
        "ecosystems": ecosystems.collect::<Vec<_>>(),
        "endpoints": {
            "health": "/health",
            "metrics": "/metrics",
            "discover": "/api/v1/discover",
            "agent_prompt": "/api/v1/agent-prompt",
            "integration_prompt": "/api/v1/integration-prompt",
            "client_setup": "/api/v1/setup/{ecosystem}",
            "mcp": "/mcp",
            "public_stats": "/api/v1/stats",
            "public_packages": "/api/v1/packages",
            "admin_login": "/api/v1/auth/login",
            "admin_dashboard": "/api/v1/admin/dashboard",
        },
        "mcp": {
            "url": format!("{server_url}/mcp"),
            "protocol": MCP_PROTOCOL,
            "transport": "streamable-http",
            "summary": "Six read-only tools. Send a Depsilo token as `Authorization: Bearer`.",
        },
        "agent_setup": {
            "prompt_url": agent_prompt,
            "local_bootstrap_prompt_url": agent_prompt,
            "project_integration_prompt_url": format!("{server_url}/api/v1/integration-prompt"),
            "portal_url": format!("{server_url}/"),
            "summary": "Follow the prompt, or run `depsilo init-agent` in the project.",
            "readme_anchor": "docs/agents.md",
        },
    }))
}
