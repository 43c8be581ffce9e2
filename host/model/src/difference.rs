//! Finds the fields in which two JSON objects differ.

use celld_manifest::path;
use serde_json::Value;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// A field of an object, by its key.
    Field(String),
    /// An entry of a list. It is identified by its `name` if the entries have distinct names, and otherwise by its
    /// index.
    Entry(String),
}

/// One field whose value differs. The fields under it are not listed separately.
#[derive(Clone, Debug)]
pub struct Difference<'a> {
    /// The path of the field, from the root of the object.
    pub path: Vec<Segment>,
    /// The value in the first object, or `None` if the field is added.
    pub before: Option<&'a Value>,
    /// The value in the second object, or `None` if the field is removed.
    pub after: Option<&'a Value>,
}

impl Segment {
    /// Returns the key of the field, or the name or index of the entry.
    pub fn text(&self) -> &str {
        let (Self::Field(text) | Self::Entry(text)) = self;
        text
    }
}

impl Difference<'_> {
    /// Returns the path as text, starting with `root`.
    pub fn field(&self, root: &str) -> String {
        self.path.iter().fold(root.to_owned(), |parent, segment| match segment {
            Segment::Field(key) => path::field(&parent, key),
            Segment::Entry(key) => path::entry(&parent, key),
        })
    }

    /// Returns the value that another object has at this path.
    pub fn value_in<'v>(&self, object: Option<&'v Value>) -> Option<&'v Value> {
        self.path.iter().try_fold(object?, |value, segment| match (value, segment) {
            (Value::Array(items), Segment::Entry(key)) => match names(items) {
                Some(names) => items.get(names.iter().position(|name| name == key)?),
                None => items.get(key.parse::<usize>().ok()?),
            },
            (_, segment) => value.get(segment.text()),
        })
    }
}

/// One field of a fleet's objects that differs between two renderings.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Change {
    /// The path of the field. It starts with the key of the object, as a grant does.
    pub field: String,
    /// The value in the first rendering, or `None` if the field is added.
    pub before: Option<Value>,
    /// The value in the second rendering, or `None` if the field is removed.
    pub after: Option<Value>,
}

/// Lists the fields in which two values differ. `None` stands for a value that is absent.
pub fn between<'a>(before: Option<&'a Value>, after: Option<&'a Value>) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    walk(&mut Vec::new(), before, after, &mut found);
    found
}

fn walk<'a>(
    path: &mut Vec<Segment>,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    found: &mut Vec<Difference<'a>>,
) {
    if before == after {
        return;
    }
    let parts = fields(path, before, after).or_else(|| entries(before, after));
    let Some(parts) = parts else {
        found.push(Difference { path: path.clone(), before, after });
        return;
    };
    for (segment, before, after) in parts {
        path.push(segment);
        walk(path, before, after, found);
        path.pop();
    }
}

/// The fields or entries of two values, each with its value before and after.
type Parts<'a> = Vec<(Segment, Option<&'a Value>, Option<&'a Value>)>;

/// Pairs up the fields of two objects. Returns `None` if the values must be compared whole.
fn fields<'a>(path: &[Segment], before: Option<&'a Value>, after: Option<&'a Value>) -> Option<Parts<'a>> {
    // An absent map equals an empty one only for labels and annotations. An empty selector, for example, selects
    // everything.
    let is_plain_map = path.last().is_some_and(|last| matches!(last.text(), "labels" | "annotations"));
    let keys = |value: Option<&'a Value>| match value {
        Some(value) => Some(value.as_object()?.keys().collect()),
        None => is_plain_map.then(std::collections::BTreeSet::new),
    };
    let keys = &keys(before)? | &keys(after)?;
    let part = |key: &String| {
        (Segment::Field(key.clone()), before.and_then(|map| map.get(key)), after.and_then(|map| map.get(key)))
    };
    Some(keys.into_iter().map(part).collect())
}

/// Pairs up the entries of two lists. Returns `None` if the values must be compared whole.
fn entries<'a>(before: Option<&'a Value>, after: Option<&'a Value>) -> Option<Parts<'a>> {
    let items = |value: Option<&'a Value>| value.map_or(Some(&[][..]), |value| value.as_array().map(Vec::as_slice));
    let before = items(before)?;
    let after = items(after)?;
    let (Some(old), Some(new)) = (names(before), names(after)) else {
        let is_unnamed = names(before).is_none() && names(after).is_none();
        if !is_unnamed || before.len() != after.len() {
            return None;
        }
        let pairs = before.iter().zip(after).enumerate();
        let by_index =
            pairs.map(|(index, (before, after))| (Segment::Entry(index.to_string()), Some(before), Some(after)));
        return Some(by_index.collect());
    };
    // Order matters: an environment variable can refer only to the variables before it.
    let shared_in_old_order = old.iter().filter(|name| new.contains(name));
    let shared_in_new_order = new.iter().filter(|name| old.contains(name));
    if !shared_in_old_order.eq(shared_in_new_order) {
        return None;
    }
    let find =
        |items: &'a [Value], names: &[&str], name: &str| items.get(names.iter().position(|other| *other == name)?);
    let all = old.iter().chain(new.iter().filter(|name| !old.contains(name)));
    Some(
        all.map(|name| (Segment::Entry((*name).to_owned()), find(before, &old, name), find(after, &new, name)))
            .collect(),
    )
}

/// Lists longer than any real one are compared whole, which keeps the work linear.
const MAX_NAMED_ENTRIES: usize = 512;

/// Returns the names of a list's entries, if every entry has a distinct name and the list is not too long.
fn names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<_> = items.iter().map(|item| item.get("name")?.as_str()).collect::<Option<_>>()?;
    let is_distinct = || names.iter().enumerate().all(|(index, name)| !names[..index].contains(name));
    (names.len() <= MAX_NAMED_ENTRIES && is_distinct()).then_some(names)
}
