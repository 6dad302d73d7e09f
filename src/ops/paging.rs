//! Pages of long lists, at a cost that does not grow with the list.

use crate::database::Sql;
use crate::json::json;
use crate::problem::Result;
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, Row, params_from_iter};
use serde::Serialize;
use serde_json::Value;

const DEFAULT_SIZE: i64 = 20;
const MAX_SIZE: i64 = 200;
/// Where no running total is kept, rows are counted this far past the start of the page.
const COUNTED_AHEAD: i64 = 1000;

#[derive(Clone, Copy)]
pub struct Paging {
    /// From 1.
    pub page: i64,
    pub size: i64,
}

/// The rows of one page, and how many there are in all.
pub(super) struct Window {
    pub ids: Vec<i64>,
    pub total: i64,
    /// There are at least `total`.
    pub is_capped: bool,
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

    /// How many ids `window_in` needs.
    pub(super) fn horizon(self) -> i64 {
        self.offset() + COUNTED_AHEAD
    }

    pub(super) fn window_in(self, ids: Vec<i64>) -> Window {
        let total = ids.len() as i64;
        let ids = ids.into_iter().skip(self.offset() as usize).take(self.size as usize).collect();
        Window { ids, total, is_capped: total >= self.horizon() }
    }

    /// The page of what `select` finds. Without a known `total`, it counts up to the horizon.
    pub(super) fn window(self, sql: &Connection, select: &Select, total: Option<i64>) -> Result<Window> {
        Ok(match total {
            Some(total) => Window { ids: select.ids(sql, self.size, self.offset())?, total, is_capped: false },
            None => self.window_in(select.ids(sql, self.horizon(), 0)?),
        })
    }

    pub(super) fn page_at(self, window: &Window, items: impl Serialize) -> Value {
        let mut page = self.page_of(items, window.total);
        page["total_is_capped"] = window.is_capped.into();
        page
    }
}

/// A query for ids. Its text is only ever the program's own, and every value is bound.
#[derive(Clone)]
pub(super) struct Select {
    /// From `SELECT` to the last table.
    pub from: &'static str,
    order: &'static str,
    conditions: Vec<&'static str>,
    values: Vec<SqlValue>,
}

impl Select {
    pub fn new(from: &'static str, order: &'static str) -> Self {
        Self { from, order, conditions: vec!["1"], values: Vec::new() }
    }

    pub fn only(mut self, condition: &'static str) -> Self {
        self.conditions.push(condition);
        self
    }

    /// Adds `condition` if there is a value, which then stands for each of its `?`.
    pub fn with(mut self, condition: &'static str, value: Option<impl Into<SqlValue>>) -> Self {
        let Some(value) = value else { return self };
        self.values.extend(std::iter::repeat_n(value.into(), condition.matches('?').count()));
        self.only(condition)
    }

    pub fn ids(&self, sql: &Connection, limit: i64, offset: i64) -> Result<Vec<i64>> {
        let Self { from, order, conditions, values } = self;
        let query = format!("{from} WHERE ({}) ORDER BY {order} LIMIT ? OFFSET ?", conditions.join(") AND ("));
        sql.rows(&query, params_from_iter(values.iter().chain(&[limit.into(), offset.into()])), |row| row.get(0))
    }
}

/// Runs `query` for each id. A row that has gone meanwhile is left out.
pub(super) fn rows_by_id<T>(
    sql: &Connection,
    query: &str,
    ids: &[i64],
    read: impl Fn(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    ids.iter().filter_map(|id| sql.row(query, [id], &read).transpose()).collect()
}

/// The pattern that finds `text` anywhere, for `LIKE ? ESCAPE '\'`.
pub(super) fn containing(text: &str) -> String {
    format!("%{}%", text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_"))
}
