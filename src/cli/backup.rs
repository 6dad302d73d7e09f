//! `depsilo backup` and `depsilo restore`

use super::{Arguments, Command, print};
use crate::config::{self, Config};
use crate::ecosystems;
use crate::json::json;
use crate::ops::backup;
use crate::problem::{Problem, Result};
use crate::text::size;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub const BACKUP: Command = Command {
    name: "backup",
    summary: "Save the config and the database, with the server running or not",
    usage: "[OPTIONS]

  -o, --out FILE           Where to write it (default depsilo-backup.tar.gz)
  -c, --config FILE        Config file (default: config.toml in the state directory)
  -j, --json               Print JSON

A backup holds secrets, and no packages. For those, use `depsilo bundle export`.",
    run: back_up,
};

pub const RESTORE: Command = Command {
    name: "restore",
    summary: "Put a backup in place, while the server is stopped",
    usage: "FILE [OPTIONS]

      --config-target FILE    Where the config goes (default: DEPSILO_CONFIG, or the state directory)
      --database-target FILE  Where the database goes (default: where the restored config says)
  -j, --json                  Print JSON

The files that it replaces are kept beside the new ones.",
    run: restore,
};

fn back_up(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, config) = (arguments.json, arguments.config(&[])?);
    let out = arguments.value(["-o", "--out"])?.unwrap_or("depsilo-backup.tar.gz".into());
    arguments.finish()?;
    let bytes = backup::back_up(&config, Path::new(&out))?;
    let message = format!("Saved the config and the database to {out} ({})", size(bytes));
    Ok(if wants_json {
        print(json!({ "ok": true, "file": out, "size": bytes, "message": message }))
    } else {
        print(message)
    })
}

/// Does not read the present config, which may be what is broken.
fn restore(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, state) = (arguments.json, config::state_directory()?);
    let config_target = arguments.value("--config-target")?.or(super::remote::variable("DEPSILO_CONFIG"));
    let config_target = config_target.map_or(state.join("config.toml"), PathBuf::from);
    let database_target = arguments.value("--database-target")?.map(PathBuf::from);
    let [file] = &arguments.words()?[..] else { return Err(Problem::bad_request("give one backup file")) };
    let locate_database = |restored: Option<&Path>| match database_target {
        Some(target) => Ok(target),
        None => Ok(Config::load(restored.map(Into::into), &[], &ecosystems::names())?.database_path()),
    };
    let backup::Restored { files, previous } =
        backup::restore(Path::new(file), &state, &config_target, locate_database)?;
    let lines = |verb: &str, paths: &[PathBuf]| {
        paths.iter().map(|path| format!("{verb} {}", path.display())).collect::<Vec<_>>()
    };
    let message = [lines("Restored", &files), lines("Kept the previous file as", &previous)].concat().join("\n");
    Ok(if wants_json {
        print(json!({ "ok": true, "message": message, "files": files, "previous": previous }))
    } else {
        print(message)
    })
}
