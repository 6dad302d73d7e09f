//! Checks and wordings of text that every part needs.

/// Whether `text` holds nothing but ASCII letters, digits and the marks in `punctuation`. An empty text does.
pub fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(&byte))
}

/// Whether `name` is fit to label something in a list: 1 to `limit` printable characters.
pub fn is_label(name: &str, limit: usize) -> bool {
    (1..=limit).contains(&name.chars().count()) && !name.contains(char::is_control)
}

/// Some editors begin a file with a byte order mark.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Text from elsewhere, made unable to steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The words of `text` with single spaces between, for a status line or a terminal.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// A size for people: `1.5 GiB`.
pub fn size(bytes: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, shift)| bytes >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}
