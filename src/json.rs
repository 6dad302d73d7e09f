//! Building and reading JSON values.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Written like `serde_json`'s, but a field costs one call, where that one expands a whole map insertion.
/// A field's name is a single token: a literal, a variable or an expression in brackets.
macro_rules! json {
    (@fields $object:ident) => {};
    (@fields $object:ident $name:tt : null $(, $($rest:tt)*)?) => {
        json!(@fields $object $name: () $(, $($rest)*)?);
    };
    (@fields $object:ident $name:tt : { $($inner:tt)* } $(, $($rest:tt)*)?) => {
        $crate::json::insert(&mut $object, &$name, json!({ $($inner)* }));
        json!(@fields $object $($($rest)*)?);
    };
    (@fields $object:ident $name:tt : [ $($inner:tt)* ] $(, $($rest:tt)*)?) => {
        $crate::json::insert(&mut $object, &$name, json!([ $($inner)* ]));
        json!(@fields $object $($($rest)*)?);
    };
    (@fields $object:ident $name:tt : $value:expr $(, $($rest:tt)*)?) => {
        $crate::json::put(&mut $object, &$name, &$value);
        json!(@fields $object $($($rest)*)?);
    };
    ({ $($fields:tt)+ }) => {{
        let mut object = $crate::json::empty();
        json!(@fields object $($fields)+);
        serde_json::Value::Object(object)
    }};
    ([ $({ $($inner:tt)* }),+ $(,)? ]) => { serde_json::Value::Array(vec![$(json!({ $($inner)* })),+]) };
    ($($other:tt)+) => { serde_json::json!($($other)+) };
}
pub(crate) use json;

#[inline(never)]
pub fn empty() -> Map<String, Value> {
    Map::new()
}

#[inline(never)]
pub fn put(object: &mut Map<String, Value>, name: &str, value: &(impl Serialize + ?Sized)) {
    insert(object, name, serde_json::to_value(value).expect("maps here have text for keys"));
}

#[inline(never)]
pub fn insert(object: &mut Map<String, Value>, name: &str, value: Value) {
    object.insert(name.into(), value);
}

/// `serde_json::from_str`, which would put a second copy of the parser in the binary.
pub fn from_text<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    serde_json::from_slice(text.as_bytes())
}

/// Empty unless the value is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// 0 unless the value is a whole number.
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// None unless the value is an array.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_writes_what_serde_json_writes() {
        macro_rules! same {
            ($($text:tt)+) => { assert_eq!(json!($($text)+).to_string(), serde_json::json!($($text)+).to_string()) };
        }
        let name = "é";
        same!({ "z": null, name: 1 + 1, "a": { "b": [{ "c": {} }, { "d": [1, null, name] }], "e": [] }, "f": Some(name), });
        same!([name, { "a": true }]);
    }
}
