//! The latest records of each object, within one budget.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

/// Of one object, so that its records fit an answer.
const SHELF_BYTES: usize = 2 << 20;

/// A namespace and a name.
pub type Key = (String, String);

pub struct Buffer {
    capacity: usize,
    bytes: usize,
    shelves: HashMap<Key, Shelf>,
}

#[derive(Default)]
struct Shelf {
    bytes: usize,
    /// Oldest first, each with whether it led to an action.
    lines: VecDeque<(Arc<str>, bool)>,
}

impl Buffer {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, bytes: 0, shelves: HashMap::new() }
    }

    /// Whoever holds the most makes room, so a failing plugin cannot push out the records of other fleets.
    pub fn push(&mut self, key: Key, line: Arc<str>, has_acted: bool) {
        let own = self.shelves.entry(key).or_default();
        self.bytes += line.len();
        own.bytes += line.len();
        own.lines.push_back((line, has_acted));
        while own.bytes > SHELF_BYTES {
            self.bytes -= own.evict();
        }
        while self.bytes > self.capacity {
            let Some(fullest) = self.shelves.values_mut().max_by_key(|shelf| shelf.bytes) else { break };
            self.bytes -= fullest.evict();
            self.shelves.retain(|_, shelf| shelf.bytes > 0);
        }
    }

    pub fn lines(&self, key: &Key) -> Vec<Arc<str>> {
        self.shelves.get(key).into_iter().flat_map(|shelf| &shelf.lines).map(|(line, _)| line.clone()).collect()
    }
}

impl Shelf {
    /// Records that led to nothing go first, the newest aside. Gives the bytes that are freed.
    fn evict(&mut self) -> usize {
        let older = self.lines.iter().take(self.lines.len().saturating_sub(1));
        let index = older.into_iter().position(|(_, has_acted)| !has_acted).unwrap_or_default();
        let freed = self.lines.remove(index).map_or(0, |(line, _)| line.len());
        self.bytes -= freed;
        freed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noisy_fleet_pushes_out_neither_its_own_actions_nor_another_fleet() {
        let (mut buffer, key) = (Buffer::new(20), |name: &str| (String::new(), name.to_owned()));
        buffer.push(key("quiet"), "calm".into(), false);
        buffer.push(key("noisy"), "deed".into(), true);
        (1000..2000).for_each(|count| buffer.push(key("noisy"), count.to_string().into(), false));
        assert_eq!(buffer.lines(&key("quiet")).join(" "), "calm");
        assert_eq!(buffer.lines(&key("noisy")).join(" "), "deed 1997 1998 1999");
    }
}
