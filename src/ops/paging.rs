//! Pages of long lists.

use serde::Serialize;
use serde_json::{Value, json};

const DEFAULT_SIZE: i64 = 20;
const MAX_SIZE: i64 = 200;

#[derive(Clone, Copy)]
pub struct Paging {
    /// From 1.
    pub page: i64,
    pub size: i64,
}

impl Paging {
    /// A number out of range becomes the nearest that is in range.
    pub fn new(page: Option<i64>, size: Option<i64>) -> Self {
        let size = size.filter(|size| *size > 0).unwrap_or(DEFAULT_SIZE).min(MAX_SIZE);
        Self { page: page.unwrap_or(1).clamp(1, i32::MAX.into()), size }
    }

    pub fn offset(self) -> i64 {
        (self.page - 1) * self.size
    }

    /// `{items, total, page, page_size}`
    pub fn page_of(self, items: impl Serialize, total: i64) -> Value {
        json!({ "items": items, "total": total, "page": self.page, "page_size": self.size })
    }
}
