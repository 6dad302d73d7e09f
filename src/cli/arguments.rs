//! A command's flags and words, with errors that name the flag.

use crate::config::{Config, Override, Source};
use crate::ecosystems;
use crate::problem::{Problem, Result};
use pico_args::Keys;
use std::ffi::OsString;
use std::path::PathBuf;

pub struct Arguments {
    inner: pico_args::Arguments,
    /// `--json`, which every command takes.
    pub json: bool,
}

impl Arguments {
    pub fn new(words: Vec<OsString>) -> Self {
        let mut inner = pico_args::Arguments::from_vec(words);
        Self { json: inner.contains(["-j", "--json"]), inner }
    }

    pub fn flag(&mut self, names: impl Into<Keys>) -> bool {
        self.inner.contains(names)
    }

    /// The first word, unless it is a flag.
    pub fn subcommand(&mut self) -> Option<String> {
        self.inner.subcommand().ok().flatten()
    }

    /// The last value given.
    pub fn value(&mut self, names: impl Into<Keys>) -> Result<Option<String>> {
        Ok(self.values(names)?.pop())
    }

    pub fn values(&mut self, names: impl Into<Keys>) -> Result<Vec<String>> {
        self.inner.values_from_str(names).map_err(Problem::bad_request)
    }

    /// A flag that stands for a setting.
    pub fn setting(&mut self, names: impl Into<Keys>, flag: &'static str, key: &str) -> Result<Option<Override>> {
        Ok(self.value(names)?.map(|text| Override { key: key.into(), text, source: Source::Flag(flag) }))
    }

    /// The settings, from the file that `--config` names if it is given.
    pub fn config(&mut self, flags: &[Override]) -> Result<Config> {
        Config::load(self.value(["-c", "--config"])?.map(PathBuf::from), flags, &ecosystems::names())
    }

    /// The words that are left once every known flag has been taken.
    pub fn words(self) -> Result<Vec<String>> {
        let words: Vec<_> = self.inner.finish().into_iter().map(|word| word.to_string_lossy().into_owned()).collect();
        match words.iter().find(|word| word.starts_with('-') && word.len() > 1) {
            // What follows an `=` may be a secret.
            Some(flag) => Err(Problem::bad_request(format_args!(
                "unknown flag {}; see --help",
                flag.split('=').next().unwrap_or(flag)
            ))),
            None => Ok(words),
        }
    }

    /// For a command that takes no words.
    pub fn finish(self) -> Result<()> {
        self.words()?.is_empty().then_some(()).ok_or(Problem::bad_request("this command takes only flags; see --help"))
    }
}
