//! Lists as CSV files that are safe to open in a spreadsheet.

use crate::http::Reply;
use serde_json::Value;

pub(super) struct Csv {
    columns: Vec<&'static str>,
    text: String,
}

impl Csv {
    /// `header` is the first line: the fields to take from each row.
    pub fn new(header: &'static str) -> Self {
        Self { columns: header.split(',').collect(), text: format!("{header}\r\n") }
    }

    pub fn add(&mut self, row: &Value) {
        self.text += &self.columns.iter().map(|column| cell(&row[column])).collect::<Vec<_>>().join(",");
        self.text += "\r\n";
    }

    pub fn download(self, file_name: &str) -> Reply {
        Reply::bytes(200, "text/csv; charset=utf-8", self.text)
            .header("Content-Disposition", format_args!("attachment; filename=\"{file_name}\""))
    }
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => text,
        other => return other.to_string(),
    };
    // A spreadsheet runs a cell that starts like a formula, quoted or not.
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let text = if is_formula { format!("'{text}") } else { text.clone() };
    if text.contains([',', ';', '"', '\t', '\r', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_one_cell_of_text() {
        for (text, written) in [
            ("kettle", "kettle"),
            ("=1+1", "'=1+1"),
            (" -2", "' -2"),
            ("@scope/name", "'@scope/name"),
            ("\t=1", "\"'\t=1\""),
            ("a;=1", "\"a;=1\""),
            ("a,\"b\"\nc", "\"a,\"\"b\"\"\nc\""),
        ] {
            assert_eq!(cell(&text.into()), written);
        }
    }
}
