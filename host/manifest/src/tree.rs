//! A YAML value together with the line of each of its parts.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{Location, Spanned};

/// The line on which a value starts, and the lines of its fields or entries.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub line: u64,
    pub parts: BTreeMap<String, Lines>,
    /// The offsets in characters at which the value and its key are written. For an alias, they are under the anchor.
    pub offsets: [Option<usize>; 2],
}

pub struct Tree {
    pub value: Value,
    pub lines: Lines,
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: Content(value, parts), referenced, defined, .. } = Spanned::deserialize(deserializer)?;
        // A mapping starts at the offset of its first key, which must not count twice.
        let start = if parts.is_empty() { offset(&defined) } else { None };
        Ok(Self { value, lines: Lines { line: referenced.line(), parts, offsets: [start, None] } })
    }
}

fn offset(location: &Location) -> Option<usize> {
    location.span().offset().try_into().ok()
}

/// Returns a whole number as an integer, because kubectl sends `3.0` as `3`.
#[allow(clippy::cast_possible_truncation)]
pub fn number(value: f64) -> Value {
    let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
    if is_whole { (value as i64).into() } else { value.into() }
}

struct Content(Value, BTreeMap<String, Lines>);

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Content, E> {
            Ok(Content(value.into(), BTreeMap::new()))
        })*
    };
}

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_str(&str));

    fn visit_f64<E>(self, value: f64) -> Result<Content, E> {
        Ok(Content(number(value), BTreeMap::new()))
    }

    #[allow(clippy::cast_precision_loss, reason = "kubectl also reads so large a number as a float")]
    fn visit_u128<E>(self, value: u128) -> Result<Content, E> {
        Ok(Content(number(value as f64), BTreeMap::new()))
    }

    #[allow(clippy::cast_precision_loss, reason = "kubectl also reads so large a number as a float")]
    fn visit_i128<E>(self, value: i128) -> Result<Content, E> {
        Ok(Content(number(value as f64), BTreeMap::new()))
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content(Value::Null, BTreeMap::new()))
    }

    fn visit_none<E>(self) -> Result<Content, E> {
        Ok(Content(Value::Null, BTreeMap::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Content, A::Error> {
        let mut values = Vec::new();
        let mut parts = BTreeMap::new();
        while let Some(Tree { value, lines }) = entries.next_element()? {
            parts.insert(values.len().to_string(), lines);
            values.push(value);
        }
        Ok(Content(values.into(), parts))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Content, A::Error> {
        let mut values = Map::new();
        let mut parts = BTreeMap::new();
        while let Some((key, Tree { value, lines })) = fields.next_entry::<Spanned<String>, Tree>()? {
            // Report the line of the key, where a person looks for the field. Within an alias, report the line under
            // the anchor, where the field is edited.
            let offsets = [lines.offsets[0], offset(&key.defined)];
            parts.insert(key.value.clone(), Lines { line: key.defined.line(), offsets, ..lines });
            values.insert(key.value, value);
        }
        Ok(Content(values.into(), parts))
    }
}
