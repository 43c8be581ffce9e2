//! Keeps the latest records of each object, within one memory limit for all objects.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

/// The records of one object are limited to this size, so that they fit into the status of a CelldExplanation.
const MAX_BYTES_PER_OBJECT: usize = 2 << 20;

/// Identifies an object by its namespace and name.
pub type Key = (String, String);

pub struct Buffer {
    capacity: usize,
    bytes: usize,
    objects: HashMap<Key, ObjectRecords>,
}

#[derive(Default)]
struct ObjectRecords {
    bytes: usize,
    /// The records, oldest first. The flag is true if the record led to an action.
    lines: VecDeque<(Arc<str>, bool)>,
}

impl Buffer {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, bytes: 0, objects: HashMap::new() }
    }

    /// Adds a record. A full buffer evicts from the object that uses the most bytes, so a failing plugin cannot evict
    /// the records of other fleets.
    pub fn push(&mut self, key: Key, line: Arc<str>, has_acted: bool) {
        let records = self.objects.entry(key).or_default();
        self.bytes += line.len();
        records.bytes += line.len();
        records.lines.push_back((line, has_acted));
        while records.bytes > MAX_BYTES_PER_OBJECT {
            self.bytes -= records.evict();
        }
        while self.bytes > self.capacity {
            let Some(largest) = self.objects.values_mut().max_by_key(|records| records.bytes) else { break };
            self.bytes -= largest.evict();
            self.objects.retain(|_, records| records.bytes > 0);
        }
    }

    pub fn lines(&self, key: &Key) -> Vec<Arc<str>> {
        self.objects.get(key).into_iter().flat_map(|records| &records.lines).map(|(line, _)| line.clone()).collect()
    }
}

impl ObjectRecords {
    /// Removes the oldest record that led to no action, other than the newest record. If there is none, removes the
    /// oldest record. Returns the number of bytes freed.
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
    fn many_records_evict_neither_actions_nor_the_records_of_another_fleet() {
        let mut buffer = Buffer::new(20);
        let key = |name: &str| (String::new(), name.to_owned());
        buffer.push(key("quiet"), "calm".into(), false);
        buffer.push(key("noisy"), "done".into(), true);
        for count in 1000..2000 {
            buffer.push(key("noisy"), count.to_string().into(), false);
        }
        assert_eq!(buffer.lines(&key("quiet")).join(" "), "calm");
        assert_eq!(buffer.lines(&key("noisy")).join(" "), "done 1997 1998 1999");
    }
}
