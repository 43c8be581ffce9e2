//! The places where two JSON objects differ.

use celld_manifest::path;
use serde_json::Value;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Field(String),
    /// An entry of a list: by its `name` if the entries have distinct names, and else by its index.
    Entry(String),
}

/// One field with two values. Nothing under it is listed again.
#[derive(Clone, Debug)]
pub struct Difference<'a> {
    pub path: Vec<Segment>,
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
}

impl Segment {
    pub fn text(&self) -> &str {
        let (Self::Field(text) | Self::Entry(text)) = self;
        text
    }
}

impl Difference<'_> {
    /// The path as people read it, under `root`.
    pub fn field(&self, root: &str) -> String {
        self.path.iter().fold(root.to_owned(), |parent, segment| match segment {
            Segment::Field(key) => path::field(&parent, key),
            Segment::Entry(key) => path::entry(&parent, key),
        })
    }

    /// The value that another object has at this path.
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
    /// Its path, which starts with the object as in a grant.
    pub field: String,
    /// Its value in the first; none if it is added.
    pub before: Option<Value>,
    /// Its value in the second; none if it is removed.
    pub after: Option<Value>,
}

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
    let Some(parts) = parts else { return found.push(Difference { path: path.clone(), before, after }) };
    for (segment, before, after) in parts {
        path.push(segment);
        walk(path, before, after, found);
        path.pop();
    }
}

type Parts<'a> = Vec<(Segment, Option<&'a Value>, Option<&'a Value>)>;

fn fields<'a>(path: &[Segment], before: Option<&'a Value>, after: Option<&'a Value>) -> Option<Parts<'a>> {
    // Only for these is an absent map an empty one. An empty selector, for one, selects everything.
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

fn entries<'a>(before: Option<&'a Value>, after: Option<&'a Value>) -> Option<Parts<'a>> {
    let items = |value: Option<&'a Value>| value.map_or(Some(&[][..]), |value| value.as_array().map(Vec::as_slice));
    let (before, after) = (items(before)?, items(after)?);
    let (Some(old), Some(new)) = (names(before), names(after)) else {
        let pairs = before.iter().zip(after).enumerate();
        let by_index =
            pairs.map(|(index, (before, after))| (Segment::Entry(index.to_string()), Some(before), Some(after)));
        let is_unnamed = names(before).is_none() && names(after).is_none();
        return (is_unnamed && before.len() == after.len()).then(|| by_index.collect());
    };
    // Order matters: a variable can refer only to those before it.
    if !old.iter().filter(|name| new.contains(name)).eq(new.iter().filter(|name| old.contains(name))) {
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

fn names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<_> = items.iter().map(|item| item.get("name")?.as_str()).collect::<Option<_>>()?;
    let is_distinct = || names.iter().enumerate().all(|(index, name)| !names[..index].contains(name));
    (names.len() <= MAX_NAMED_ENTRIES && is_distinct()).then_some(names)
}
