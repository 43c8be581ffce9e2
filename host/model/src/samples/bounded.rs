//! Reads a member's JSON as it streams in, keeping only what is small.
//!
//! A reply names each resident cell three times. Those lists are checked and counted, but never held in memory.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    io::Read,
};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 64;
/// The approximate limit on the bytes that are kept of one reply. A list or object that would exceed it is left out.
const KEPT_BYTES: usize = 32 << 10;
/// The bytes that are charged for each value, to cover its punctuation and its place in memory.
const VALUE_BYTES: usize = 16;
/// The limit on the generations that are counted. A member runs only a few generations of its application at once.
const MAX_GENERATIONS: usize = 1024;

pub struct Reply {
    /// The reply without its per-cell lists. `deployment.cells`, if it is an object, is left empty.
    pub kept: Value,
    /// The number of cells that run each generation, or `None` if an entry of `deployment.cells` is not a generation.
    pub cells: Option<BTreeMap<u64, u64>>,
}

pub fn read(body: impl Read) -> serde_json::Result<Reply> {
    let mut tally = Tally { bytes_left: KEPT_BYTES, cells: Some(BTreeMap::new()) };
    let mut stream = serde_json::Deserializer::from_reader(body);
    let kept = Node { tally: &mut tally, place: Place::Top, depth: 0 }.deserialize(&mut stream)?;
    stream.end()?;
    let kept = kept.filter(Value::is_object).ok_or_else(|| Error::custom("it is not one object of a usual size"))?;
    Ok(Reply { kept, cells: tally.cells })
}

struct Tally {
    bytes_left: usize,
    cells: Option<BTreeMap<u64, u64>>,
}

/// Where in the reply a value is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Deployment,
    Cells,
    Cell,
    Skipped,
    Other,
}

struct Node<'a> {
    tally: &'a mut Tally,
    place: Place,
    depth: usize,
}

impl Node<'_> {
    fn child(&mut self, key: &str) -> Node<'_> {
        let place = match (self.place, key) {
            (Place::Top, "deployment") => Place::Deployment,
            (Place::Deployment, "cells") => Place::Cells,
            (Place::Cells, _) => Place::Cell,
            (Place::Top, "residents" | "published") | (Place::Skipped | Place::Cell, _) => Place::Skipped,
            _ => Place::Other,
        };
        Node { tally: self.tally, place, depth: self.depth + 1 }
    }

    /// Returns true if a value of this size is kept, and charges its size. A cell's entry is never kept: its generation
    /// is counted instead.
    fn keeps(&mut self, bytes: usize, generation: Option<u64>) -> bool {
        if self.place == Place::Cell {
            let cells = self.tally.cells.take().filter(|cells| cells.len() < MAX_GENERATIONS);
            self.tally.cells = cells.zip(generation).map(|(mut cells, generation)| {
                *cells.entry(generation).or_default() += 1;
                cells
            });
        }
        !matches!(self.place, Place::Cell | Place::Skipped) && self.charge(bytes)
    }

    fn charge(&mut self, bytes: usize) -> bool {
        let Some(bytes_left) = self.tally.bytes_left.checked_sub(bytes + VALUE_BYTES) else { return false };
        self.tally.bytes_left = bytes_left;
        true
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(Error::custom("it is nested more than 64 levels deep"));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {
        $(fn $method<E>(mut self, value: $type) -> Result<Self::Value, E> {
            Ok(self.keeps(0, None).then(|| value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Option<Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_f64(f64));

    fn visit_u64<E>(mut self, value: u64) -> Result<Self::Value, E> {
        Ok(self.keeps(0, Some(value)).then(|| value.into()))
    }

    fn visit_str<E>(mut self, value: &str) -> Result<Self::Value, E> {
        Ok(self.keeps(value.len(), None).then(|| value.into()))
    }

    fn visit_unit<E>(mut self) -> Result<Self::Value, E> {
        Ok(self.keeps(0, None).then_some(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self::Value, A::Error> {
        let bytes_left = self.tally.bytes_left;
        let mut kept = self.keeps(0, None).then(Vec::new);
        if self.place == Place::Cells {
            self.place = Place::Other;
        }
        while let Some(entry) = entries.next_element_seed(self.child(""))? {
            match (entry, &mut kept) {
                (Some(entry), Some(kept)) => kept.push(entry),
                // A list is kept whole or not at all.
                _ => kept = None,
            }
        }
        if kept.is_none() {
            self.tally.bytes_left = bytes_left;
        }
        Ok(kept.map(Value::Array))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self::Value, A::Error> {
        let bytes_left = self.tally.bytes_left;
        let mut kept = self.keeps(0, None).then(Map::new);
        // A hash takes eight bytes for each key. The keys themselves, for a hundred thousand cells, would take ten
        // times as much.
        let mut seen = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            if !seen.insert(hasher.finish()) {
                return Err(Error::custom("it repeats a key"));
            }
            let value = fields.next_value_seed(self.child(&key))?;
            let fits = value.is_some() && self.charge(key.len());
            match (value, &mut kept) {
                (Some(value), Some(kept)) if fits => {
                    kept.insert(key, value);
                }
                // The objects that the operator reads lose only the field that is too large.
                _ if self.place == Place::Other => kept = None,
                _ => {}
            }
        }
        if kept.is_none() {
            self.tally.bytes_left = bytes_left;
        }
        Ok(kept.map(Value::Object))
    }
}
