//! Writes JSON exactly as Go's `encoding/json` writes a struct, because stored hashes were made from those bytes.

use serde_json::Value;

/// The keys of an object in the order of the Go struct, each with the shape of its value. The shape of a list is
/// that of its entries. With no keys, a value is written whole, and a map in sorted order.
pub struct Shape(pub &'static [(&'static str, &'static Shape)]);

pub const PLAIN: &Shape = &Shape(&[]);

pub fn encode(shape: &Shape, value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| encode(shape, item)).collect::<Vec<_>>().join(","))
        }
        Value::Object(map) if shape.0.is_empty() => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            object(entries.into_iter().map(|(key, value)| (key.as_str(), encode(PLAIN, value))))
        }
        Value::Object(map) => object(shape.0.iter().filter_map(|(key, shape)| {
            let value = map.get(*key).filter(|value| !is_omitted(key, shape, value))?;
            Some((*key, encode(shape, value)))
        })),
        scalar => escape(&scalar.to_string()),
    }
}

/// Returns true if Go's `omitempty` leaves this field out. It keeps pointers to empty values: the structs, and a
/// variable's `value`.
fn is_omitted(key: &str, shape: &Shape, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty() && key != "value",
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty() && shape.0.is_empty(),
    }
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, String)>) -> String {
    let fields: Vec<_> = fields.map(|(key, value)| format!("{}:{value}", encode(PLAIN, &key.into()))).collect();
    format!("{{{}}}", fields.join(","))
}

fn escape(json: &str) -> String {
    ['<', '>', '&', '\u{2028}', '\u{2029}'].iter().fold(json.to_owned(), |json, &c| {
        if json.contains(c) { json.replace(c, &format!("\\u{:04x}", u32::from(c))) } else { json }
    })
}
