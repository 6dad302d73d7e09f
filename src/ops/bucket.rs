//! What doctor says of the shared bucket.

use super::App;
use super::doctor::{Check, Level};
use crate::problem::Result;
use crate::store::Faults;

pub(super) fn examine(app: &App) -> Result<Vec<Check>> {
    let Some(bucket) = app.store.bucket.as_ref().filter(|_| !app.config.get().server.offline) else {
        return Ok(Vec::new());
    };
    let (level, state) = match bucket.faults() {
        Faults { reading: Some(fault), .. } => (Level::Warn, format!("cannot be read ({fault}), so it is left out")),
        Faults { writing: Some(fault), .. } => (Level::Warn, format!("cannot be written ({fault})")),
        Faults { .. } => (Level::Ok, "is in use".into()),
    };
    let message = format!("{} {state}; waiting uploads: {}", bucket.address(), app.store.waiting_uploads()?);
    let hint = "check the bucket and the `[storage]` settings; uploads are caught up once it answers";
    Ok(vec![Check::new("Bucket", level, message).hint(hint)])
}
