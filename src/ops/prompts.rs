//! What coding agents are told about this server. It is made from the table of ecosystems alone, so a command gives
//! the same text with no server as the server does.

use crate::config::BaseUrl;
use crate::ecosystems::{self, Ecosystem, Endpoint, Setup};

const WHEN_REFUSED: &str = "\
If a package is refused (403, 451) or a version that you expect is missing, ask why: call the MCP tool
`depsilo_doctor` with `ecosystem`, `package` and `version`, or run `depsilo why ECOSYSTEM PACKAGE [VERSION]`.
Use the allowed version that it names, or tell the user. Never switch registries, add a fallback index or
download the file some other way: the refusal is this organisation's policy.";

/// For a developer's machine. It goes into every session's context, so it stays short.
pub fn agent(server: &BaseUrl) -> String {
    let base = server.as_str();
    let line = |ecosystem: &Ecosystem| {
        let (name, setup) = (ecosystem.about().name, main_setup(*ecosystem, server));
        let variable = setup.env.as_deref().and_then(|env| env.lines().find(|line| line.contains(base)));
        let address = variable.map_or(format!("{}/", main_url(*ecosystem, server)), |line| line.replace("export ", ""));
        format!("- {name}: {address}{}\n", if setup.review_required { " (whole machine: ask first)" } else { "" })
    };
    let addresses: String = ecosystems::ALL.iter().map(line).collect();
    format!(
        "Install packages through Depsilo, the caching mirror at {base}.

1. Check that it is up: `curl -fsS {base}/health`. If it is not, tell the user and change nothing.
2. Find which package managers this project uses, and set up only those. Get the full settings from
   `curl -fsS {base}/api/v1/setup/NAME` or the MCP tool `depsilo_configure`. Prefer variables to files.
3. Note each setting that you change and its old value, so that it can be rolled back. Write no token to a file.

{addresses}
{WHEN_REFUSED}

MCP: {base}/mcp (read-only, with a Bearer token). If an install fails, `depsilo_recent` gives the cause.
"
    )
}

/// For changing a project's Dockerfiles, CI and build scripts.
pub fn integration(server: &BaseUrl, chosen: &[Ecosystem]) -> String {
    let base = server.as_str();
    let section = |ecosystem: &Ecosystem| {
        let (about, setup) = (ecosystem.about(), main_setup(*ecosystem, server));
        let file = setup.config.map(|text| format!("In {}:\n{text}", setup.config_path.unwrap_or("its config file")));
        let settings = setup.env.or(setup.shell).or(file).unwrap_or_default();
        let note = setup.note.map(|note| format!("\n{note}")).unwrap_or_default();
        format!("\n## {} ({})\n{}{note}\n", about.name, about.purpose, settings.trim_end())
    };
    let sections: String = chosen.iter().map(section).collect();
    format!(
        "Make this project's builds fetch their packages through Depsilo, the caching mirror at {base}.

1. Find where packages are installed: Dockerfiles, Compose files, CI workflows and build scripts.
2. Apply the settings below for the package managers that are used there, and no others, before the first install.
3. Keep the address in one place: a build argument or CI variable DEPSILO_URL. In a container, localhost is the
   container itself, so there the address must be one that it can reach.
4. Change no version, lockfile or private registry, and turn off no checksum or signature check. Tokens belong in
   the CI's secrets, never in a file or an image layer.
5. Run one build to check, then list what you changed and how to undo it.

{WHEN_REFUSED}
{sections}"
    )
}

/// The address of an ecosystem's main repository, with no slash at its end.
pub fn main_url(ecosystem: Ecosystem, server: &BaseUrl) -> String {
    format!("{}/{}", server.as_str(), ecosystem.about().prefix)
}

pub fn main_setup(ecosystem: Ecosystem, server: &BaseUrl) -> Setup {
    ecosystem.setup(&Endpoint { server: server.as_str(), url: &main_url(ecosystem, server), name: "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agent_prompt_is_short_names_every_ecosystem_and_fits_in_a_project_file() {
        let prompt = agent(&BaseUrl::try_from("http://depsilo.example:23333".to_owned()).unwrap());
        assert!(prompt.len() < 3000, "{} bytes", prompt.len());
        assert!(ecosystems::names().iter().all(|name| prompt.contains(&format!("\n- {name}: "))), "{prompt}");
        assert_eq!(crate::agent_files::check_prompt(&prompt), Ok(prompt.trim()));
    }
}
