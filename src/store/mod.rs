//! What is held: blobs on disk, named by their SHA-256, and the catalogue that leads to them.
//!
//! A blob's file is put in place or removed only inside a catalogue transaction, so the two never race.

mod blobs;
mod bucket;
mod entries;
mod eviction;
mod facts;
mod forms;
mod inspection;
mod merge;
mod pins;
mod pruning;
mod salvage;
mod sightings;
mod wanted;

pub use blobs::{Blob, Blobs, Draft, Sealed};
pub use bucket::{Bucket, Faults};
pub use entries::{Class, Entry};
pub use facts::{Fact, Release};
pub use forms::Form;
pub use merge::{IMPORTED, Layout, MergeRules, Merged, Staging};
pub use pruning::Prunable;
pub use sightings::Sighting;
pub use wanted::Wanted;

use crate::config::Config;
use crate::database::{Database, Durability};
use crate::problem::Result;
use crate::sync::{Current, Epoch, Lock, Mark};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

const EPOCHS: usize = 2048;

pub struct Store {
    pub catalogue: Database,
    pub blobs: Blobs,
    pub bucket: Option<Bucket>,
    config: Arc<Current<Config>>,
    /// Each entry shares one with a few others.
    epochs: Vec<Epoch>,
    /// Advances when any entry is added or removed.
    pub contents: Epoch,
    /// Set when something has been added since eviction last looked.
    has_grown: Lock<bool>,
    /// How many `Staging`s there are.
    stagings: Lock<usize>,
}

impl Store {
    pub fn open(config: Arc<Current<Config>>) -> Result<Self> {
        let settings = config.get();
        let catalogue = Database::open(&settings.database_path().with_file_name("catalogue.db"), Durability::Lazy)?;
        catalogue.migrate("store", &[include_str!("schema-1.sql")])?;
        catalogue.migrate("merge", merge::MIGRATIONS)?;
        catalogue.migrate("sightings", sightings::MIGRATIONS)?;
        catalogue.migrate("wanted", wanted::MIGRATIONS)?;
        catalogue.migrate("salvage", salvage::MIGRATIONS)?;
        catalogue.migrate("pruning", pruning::MIGRATIONS)?;
        catalogue.migrate("facts", facts::MIGRATIONS)?;
        let catalogue = catalogue.for_quick_writes()?;
        let blobs = Blobs::open(settings.cache_path())?;
        let bucket = Bucket::open(&settings.storage, &catalogue)?;
        let epochs = (0..EPOCHS).map(|_| Epoch::default()).collect();
        Ok(Self {
            catalogue,
            blobs,
            bucket,
            config,
            epochs,
            contents: Epoch::default(),
            has_grown: Lock::new(true),
            stagings: Lock::default(),
        })
    }

    /// Stays current until the entry is next changed or removed.
    pub fn mark(&self, repository: &str, key: &str) -> Mark {
        self.epoch(repository, key).mark()
    }

    /// Call it after the transaction that changed an entry.
    pub fn changed(&self, repository: &str, key: &str) {
        self.epoch(repository, key).advance();
        self.contents.advance();
    }

    fn epoch(&self, repository: &str, key: &str) -> &Epoch {
        let mut hasher = DefaultHasher::new();
        (repository, key).hash(&mut hasher);
        &self.epochs[hasher.finish() as usize % EPOCHS]
    }
}
