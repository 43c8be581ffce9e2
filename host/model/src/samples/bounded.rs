//! Reads a member's JSON as it streams in, keeping only what is small.
//!
//! A reply names each resident cell three times. Those lists are checked and counted, and never held.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    io::Read,
};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 64;
/// What is kept of one reply, roughly in bytes. A list or object that would pass it is left out.
const KEPT_BYTES: usize = 32 << 10;
/// Counted for each value, for its punctuation and its place in memory.
const VALUE_BYTES: usize = 16;
/// A member runs a few generations of its application at once.
const MAX_GENERATIONS: usize = 1024;

pub struct Reply {
    /// The reply without its per-cell lists. `deployment.cells`, if it is an object, is left empty.
    pub kept: Value,
    /// How many cells run each generation; none if an entry of `deployment.cells` is not a generation.
    pub cells: Option<BTreeMap<u64, u64>>,
}

pub fn read(body: impl Read) -> serde_json::Result<Reply> {
    let mut tally = Tally { room: KEPT_BYTES, cells: Some(BTreeMap::new()) };
    let mut stream = serde_json::Deserializer::from_reader(body);
    let kept = Node { tally: &mut tally, place: Place::Top, depth: 0 }.deserialize(&mut stream)?;
    stream.end()?;
    let kept = kept.filter(Value::is_object).ok_or_else(|| Error::custom("it is not one object of a usual size"))?;
    Ok(Reply { kept, cells: tally.cells })
}

struct Tally {
    room: usize,
    cells: Option<BTreeMap<u64, u64>>,
}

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

    /// Whether a value of this size is kept. A cell's entry is never one, and gives its generation if it has one.
    fn keeps(&mut self, bytes: usize, generation: Option<u64>) -> bool {
        if self.place == Place::Cell {
            let cells = self.tally.cells.take().filter(|cells| cells.len() < MAX_GENERATIONS);
            self.tally.cells = cells.zip(generation).map(|(mut cells, generation)| {
                *cells.entry(generation).or_default() += 1;
                cells
            });
        }
        !matches!(self.place, Place::Cell | Place::Skipped) && self.spend(bytes)
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.tally.room.checked_sub(bytes + VALUE_BYTES).map(|room| self.tally.room = room).is_some()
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
        let room = self.tally.room;
        let mut kept = self.keeps(0, None).then(Vec::new);
        if self.place == Place::Cells {
            self.place = Place::Other;
        }
        while let Some(entry) = entries.next_element_seed(self.child(""))? {
            kept = kept.zip(entry).map(|(mut kept, entry)| {
                kept.push(entry);
                kept
            });
        }
        if kept.is_none() {
            self.tally.room = room;
        }
        Ok(kept.map(Value::Array))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self::Value, A::Error> {
        let room = self.tally.room;
        let mut kept = self.keeps(0, None).then(Map::new);
        // Eight bytes for each key, where the keys of a hundred thousand cells would take ten times that.
        let mut seen = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            if !seen.insert(hasher.finish()) {
                return Err(Error::custom("it repeats a key"));
            }
            let value = fields.next_value_seed(self.child(&key))?.filter(|_| self.spend(key.len()));
            match (value, &mut kept) {
                (Some(value), Some(kept)) => drop(kept.insert(key, value)),
                // The objects that the operator reads lose only the field that is too large.
                _ if self.place == Place::Other => kept = None,
                _ => {}
            }
        }
        if kept.is_none() {
            self.tally.room = room;
        }
        Ok(kept.map(Value::Object))
    }
}
