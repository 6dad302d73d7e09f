//! The three databases' files, and what is done with them when one is damaged.

use crate::clock;
use crate::config::Config;
use crate::database::{Depth, inspect, move_files, with_suffix, write_checked};
use crate::problem::{Context, Result};
use crate::sorting::Arrange;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

/// Of each database. The oldest goes when there is one more.
const KEPT_ASIDE: usize = 3;

const LOST: &str = ".lost";

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Decisions,
    Catalogue,
    Activity,
}

pub const PARTS: [Part; 3] = [Part::Decisions, Part::Catalogue, Part::Activity];

impl Part {
    /// The audit log and the other databases can be gigabytes. A query or a copy that meets damage raises the alarm.
    pub fn depth(self) -> Depth {
        if self == Self::Decisions { Depth::AllBut("audit") } else { Depth::Glance }
    }
}

pub struct Files {
    decisions: PathBuf,
    pub last_good: PathBuf,
    pub pins: PathBuf,
    /// While this exists, no package is served.
    pub lost: PathBuf,
    /// One line for each time that damage was found.
    pub log: PathBuf,
}

impl Files {
    pub fn of(config: &Config) -> Self {
        let decisions = config.database_path();
        Self {
            last_good: with_suffix(&decisions, ".good"),
            pins: decisions.with_file_name("catalogue.db.pins"),
            lost: with_suffix(&decisions, LOST),
            log: decisions.with_file_name("damage.log"),
            decisions,
        }
    }

    pub fn database(&self, part: Part) -> PathBuf {
        match part {
            Part::Decisions => self.decisions.clone(),
            Part::Catalogue => self.decisions.with_file_name("catalogue.db"),
            Part::Activity => self.decisions.with_file_name("activity.db"),
        }
    }

    /// Before the databases are opened. Each is looked at to its own depth, or to `depth`.
    pub fn mend_all(&self, depth: Option<Depth>) -> Result<()> {
        for part in PARTS {
            let path = self.database(part);
            // Each witness is made after the database that it speaks for, so a first start that was cut short is no loss.
            let has_existed = match part {
                Part::Decisions => self.last_good.exists() || self.database(Part::Catalogue).exists(),
                Part::Catalogue | Part::Activity => self.pins.exists(),
            };
            let is_begun = path.metadata().is_ok_and(|file| file.len() > 0);
            let fault = inspect(&path, depth.unwrap_or(part.depth()))
                .filter(|fault| has_existed || (is_begun && fault != crate::database::NO_TABLES));
            fault.map_or(Ok(()), |fault| self.mend(part, &fault))?;
        }
        Ok(())
    }

    /// Sets a database aside and reports it. Its place gets the last good copy, or stays empty for a new one.
    pub fn mend(&self, part: Part, fault: &str) -> Result<()> {
        let path = self.database(part);
        let has_copy = part == Part::Decisions && inspect(&self.last_good, Depth::Thorough).is_none();
        let remedy = match part {
            Part::Decisions if has_copy => "restored from its last good copy",
            Part::Decisions => {
                // First of all, so that no crash can leave an empty policy in force.
                File::create(&self.lost)?.sync_all()?;
                "there was no good copy, so packages are refused"
            }
            Part::Catalogue => "started afresh, with what was pinned",
            Part::Activity => "started afresh",
        };
        self.set_aside(&path, fault, remedy)?;
        if has_copy {
            write_checked(&path, |draft| Ok(fs::copy(&self.last_good, draft).map(drop)?))?;
        }
        Ok(())
    }

    pub fn set_aside(&self, path: &Path, fault: &str, remedy: &str) -> Result<()> {
        let aside = make_way(path)?;
        let kept = move_files(path, &aside).context(format_args!("cannot set {} aside", path.display()))?;
        let place = if kept { format!(", and set aside as {}", name_of(&aside)) } else { String::new() };
        self.report(&format!("{} was found damaged ({fault}){place}; {remedy}", name_of(path)));
        Ok(())
    }

    fn report(&self, incident: &str) {
        log::error!("{incident}");
        let log = File::options().create(true).append(true).open(&self.log);
        let written = log.and_then(|mut log| writeln!(log, "{} {incident}", clock::rfc3339(clock::now())));
        written.unwrap_or_else(|error| log::error!("cannot write {}: {error}", self.log.display()));
    }
}

/// For when a backup has been put in the place of `decisions`.
pub fn forget_loss(decisions: &Path) -> Result<()> {
    let marker = with_suffix(decisions, LOST);
    if marker.exists() {
        fs::remove_file(&marker).context(format_args!("cannot remove {}", marker.display()))
    } else {
        Ok(())
    }
}

/// The name to set a database aside under.
fn make_way(path: &Path) -> Result<PathBuf> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let stem = format!("{}.damaged-", name_of(path));
    let number = |file: fs::DirEntry| file.file_name().to_str()?.strip_prefix(&stem)?.parse::<u32>().ok();
    let mut numbers: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(number).collect();
    numbers.arrange();
    for old in numbers.iter().rev().skip(KEPT_ASIDE - 1) {
        for suffix in ["", "-wal", "-shm"] {
            let _ = fs::remove_file(folder.join(format!("{stem}{old}{suffix}")));
        }
    }
    Ok(folder.join(format!("{stem}{}", numbers.last().map_or(1, |last| last.saturating_add(1)))))
}

fn name_of(path: &Path) -> impl std::fmt::Display {
    path.file_name().unwrap_or_default().display()
}
