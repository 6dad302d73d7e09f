//! Rendered forms of a document, kept so that a hit parses and compresses nothing.

use super::{Blob, Sealed, Store};
use crate::clock::{self, Time};
use crate::database::Sql;
use crate::digest::Digest;
use crate::http::Headers;
use crate::problem::Result;

/// Each `Host` and project prefix makes a form, so their number needs a limit. Small ones may be many.
const FORMS_PER_ENTRY: (u64, u64) = (16, 512);
const FORM_BYTES_PER_ENTRY: u64 = 64 << 20;

#[derive(Clone)]
pub struct Form {
    pub blob: Blob,
    pub headers: Headers,
    /// Later than that of every earlier form of the document, for clients that revalidate by date alone.
    pub modified_at: Time,
    pub valid_until: Time,
}

impl Store {
    /// `variant` is a hash of everything that the form depends on.
    pub fn form(&self, entry: i64, variant: Digest) -> Result<Option<Form>> {
        let query = "SELECT digest, size, headers, modified_at, valid_until FROM forms WHERE entry = ? AND variant = ?";
        self.catalogue.read(|sql| {
            sql.row(query, (entry, variant), |row| {
                let blob = Blob { digest: row.get(0)?, size: row.get::<_, i64>(1)? as u64 };
                Ok(Form {
                    blob,
                    headers: Headers::parse(row.get(2)?),
                    modified_at: row.get(3)?,
                    valid_until: row.get(4)?,
                })
            })
        })
    }

    /// Fails when the entry has been removed meanwhile.
    pub fn put_form(&self, entry: i64, variant: Digest, mut form: Form, content: Sealed) -> Result<Form> {
        let most = (FORM_BYTES_PER_ENTRY / form.blob.size.max(1)).clamp(FORMS_PER_ENTRY.0, FORMS_PER_ENTRY.1);
        self.catalogue.write(|sql| {
            let newest = "SELECT modified_at + (digest != ?) FROM forms WHERE entry = ? ORDER BY id DESC LIMIT 1";
            form.modified_at = form.modified_at.max(sql.value(newest, (form.blob.digest, entry))?.unwrap_or(0));
            sql.run(
                "DELETE FROM forms WHERE entry = ?1 AND (variant = ?2 OR valid_until <= ?3
                     OR id NOT IN (SELECT id FROM forms WHERE entry = ?1 ORDER BY id DESC LIMIT ?4))",
                (entry, variant, clock::now(), most as i64 - 1),
            )?;
            self.put_blob(sql, content)?;
            let Blob { digest, size } = form.blob;
            sql.run(
                "INSERT INTO forms (entry, variant, digest, size, headers, modified_at, valid_until) VALUES (?, ?, ?, ?, ?, ?, ?)",
                (entry, variant, digest, size as i64, form.headers.as_str(), form.modified_at, form.valid_until),
            )
        })?;
        self.has_grown.update(|has_grown| *has_grown = true);
        Ok(form)
    }
}
