//! `depsilo bundle`: carries packages across an air gap, and wishes back.

use super::warmup::{read_lockfiles, wheel_flags};
use super::{Arguments, Command, exit_code, local, print};
use crate::config::Config;
use crate::json::{items, json, number, text};
use crate::problem::{Context, Problem, Result};
use crate::text::size;
use serde_json::Value;
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "bundle",
    summary: "Carry packages to a box with no network, on the server's own machine",
    usage: "export | verify FILE | import FILE | wanted | keys [OPTIONS]

export --out FILE          Write what is held as a signed tar
      --since FILE         Leave out the files that an earlier bundle, or its manifest.jsonl, lists
      --ecosystem NAME     Only this ecosystem; repeatable
      --project NAME       Only what this project has fetched
      --from LOCKFILE...   Only what these need; takes --platform and --python, as warmup does
      --split SIZE         Write FILE.000, FILE.001, ... of at most this size, such as 4G or 700MiB
verify FILE                Check the signature and every hash, and change nothing
import FILE                Check everything, then merge it with what is held
      --trust              Accept the key that signed it, now and later
      --pin                Never evict what it brings
wanted [--out FILE]        Write what this offline box was asked for and lacked
keys [--remove KEY]        Print this box's fingerprint and those that it trusts

  -c, --config FILE        Config file (default: config.toml in the state directory)
  -j, --json               Print JSON",
    run,
};

const USAGE: &str = "use `bundle export --out FILE`, `verify FILE`, `import FILE`, `wanted` or `keys`; see --help";
const SMALLEST_PART: u64 = 4096;

/// An answer, how to say it, and whether all is well.
type Outcome = (Value, String, bool);

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, config) = (arguments.json, arguments.config(&[])?);
    let action = match arguments.subcommand().as_deref() {
        Some("export") => export,
        Some("verify") => verify,
        Some("import") => import,
        Some("wanted") => wanted,
        Some("keys") => keys,
        _ => return Err(Problem::bad_request(USAGE)),
    };
    let (mut answer, words, is_well) = action(&config, arguments)?;
    answer["ok"] = is_well.into();
    print(if wants_json { answer.to_string() } else { words });
    Ok(exit_code(is_well))
}

fn export(config: &Config, mut arguments: Arguments) -> Result<Outcome> {
    let out = arguments.value(["-o", "--out"])?.ok_or(Problem::bad_request("give --out FILE"))?;
    let bundle = json!({
        "out": absolute(&out)?,
        "since": arguments.value("--since")?.as_deref().map(absolute).transpose()?,
        "split": arguments.value("--split")?.as_deref().map(part_size).transpose()?,
        "ecosystems": arguments.values("--ecosystem")?.join(","),
        "project": arguments.value("--project")?,
    });
    let (mut files, mut needs) = (arguments.values("--from")?, wheel_flags(&mut arguments)?);
    if files.is_empty() {
        if needs["platforms"] != json!([]) || needs["pythons"] != json!([]) {
            return Err(Problem::bad_request("--platform and --python go with --from"));
        }
        arguments.finish()?;
        needs = Value::Null;
    } else {
        files.extend(arguments.words()?);
        needs["lockfiles"] = read_lockfiles(&files)?;
    }
    let answer = local::call(config, "POST", "admin/bundles/export", &json!({ "bundle": bundle, "needs": needs }))?;
    let parts: String = items(&answer["parts"]).map(|part| format!("\n  {}", text(part))).collect();
    let words = format!("Exported {}\nSigned by {}{parts}", contents(&answer), text(&answer["fingerprint"]));
    Ok((answer, words, true))
}

fn verify(config: &Config, arguments: Arguments) -> Result<Outcome> {
    let answer = local::call(config, "POST", "admin/bundles/verify", &json!({ "file": only_file(arguments)? }))?;
    let trust = if answer["trusted"] == true { "trusts" } else { "does not trust yet" };
    let words = format!(
        "Sound: {}\nMade at {} and signed by {}, which this box {trust}{}",
        contents(&answer),
        text(&answer["created_at"]),
        text(&answer["fingerprint"]),
        missing_earlier(&answer)
    );
    Ok((answer, words, true))
}

fn import(config: &Config, mut arguments: Arguments) -> Result<Outcome> {
    let (trust, pin) = (arguments.flag("--trust"), arguments.flag("--pin"));
    let request = json!({ "file": only_file(arguments)?, "trust": trust, "pin": pin });
    let answer = local::call(config, "POST", "admin/bundles/import", &request)?;
    let merged = &answer["merged"];
    let [added, updated, kept, lacking, conflicts] =
        ["added", "updated", "kept", "lacking", "conflicts"].map(|field| number(&merged[field]));
    let mut words = format!("Imported {}\n{added} added, {updated} updated, {kept} here already", contents(&answer));
    if let changed @ 1.. = number(&merged["advisories"]) {
        words += &format!("\n{changed} records of the malware list are new or changed");
    }
    if trust {
        words += &format!("\nThis box now trusts {}", text(&answer["fingerprint"]));
    }
    words += &missing_earlier(&answer);
    if lacking > 0 {
        words += &format!("\n{lacking} left out: their files are in an earlier bundle. Import that, then this again");
    }
    if conflicts > 0 {
        words += &format!("\n{conflicts} refused: this box knows other bytes for a file that must never change");
        items(&merged["conflicting"]).for_each(|name| words += &format!("\n  {}", text(name)));
    }
    Ok((answer, words, lacking + conflicts == 0))
}

fn wanted(config: &Config, mut arguments: Arguments) -> Result<Outcome> {
    let out = arguments.value(["-o", "--out"])?;
    arguments.finish()?;
    let list = local::call(config, "GET", "admin/wanted/export", &Value::Null)?;
    let lines: Vec<_> = text(&list).lines().filter(|line| !line.starts_with('#')).collect();
    let answer = json!({ "file": out, "wanted": lines });
    let Some(out) = out else { return Ok((answer, text(&list).trim_end().into(), true)) };
    std::fs::write(&out, text(&list)).context(format_args!("cannot write {out}"))?;
    Ok((answer, format!("{} wanted, written to {out}", lines.len()), true))
}

fn keys(config: &Config, mut arguments: Arguments) -> Result<Outcome> {
    let removed = arguments.values("--remove")?;
    arguments.finish()?;
    for key in removed {
        let target = format!("admin/bundles/keys/{}", crate::http::encode_segment(&key));
        local::call(config, "DELETE", &target, &Value::Null)?;
    }
    let answer = local::call(config, "GET", "admin/bundles/keys", &Value::Null)?;
    let line = |key: &Value| format!("\nTrusted   {}  since {}", text(&key["fingerprint"]), text(&key["trusted_at"]));
    let trusted: String = items(&answer["trusted"]).map(line).collect();
    let words = format!("This box  {}{trusted}", text(&answer["fingerprint"]));
    Ok((answer, words, true))
}

fn contents(bundle: &Value) -> String {
    let [entries, files, bytes] = ["entries", "files", "bytes"].map(|field| number(&bundle[field]));
    format!("bundle {}: {entries} entries, {files} files, {}", text(&bundle["id"]), size(bytes))
}

fn missing_earlier(bundle: &Value) -> String {
    let earlier = &bundle["since"];
    if earlier["imported"] != false {
        return String::new();
    }
    format!("\nIt builds on bundle {} of {}, which is missing here", text(&earlier["id"]), text(&earlier["created_at"]))
}

fn only_file(arguments: Arguments) -> Result<String> {
    if let [file] = &arguments.words()?[..] {
        absolute(file)
    } else {
        Err(Problem::bad_request("give one bundle file"))
    }
}

fn absolute(path: &str) -> Result<String> {
    Ok(std::path::absolute(path).context(format_args!("{path:?} is no path"))?.to_string_lossy().into())
}

/// `4G` and `4GB` are decimal, as on the labels of media, and so fit FAT32. `4GiB` is binary.
fn part_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (amount, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (unit, base) = unit.strip_suffix('i').map_or((unit, 1000f64), |unit| (unit, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    let bytes =
        power.zip(amount.trim().parse::<f64>().ok()).map(|(power, amount)| (amount * base.powi(power as i32)) as u64);
    bytes.filter(|bytes| *bytes >= SMALLEST_PART).ok_or_else(|| {
        Problem::bad_request(format_args!("--split takes a size of 4KiB or more, such as 4G or 700MiB, not {text:?}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [("4G", 4_000_000_000), ("4.7 gb", 4_700_000_000), ("700MiB", 700 << 20), ("8192", 8192)] {
            assert_eq!(part_size(text).unwrap(), bytes, "{text}");
        }
        assert!(["", "4", "G", "-1G", "4X", "4,7G"].iter().all(|text| part_size(text).is_err()));
    }
}
