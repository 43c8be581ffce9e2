//! Finds the places in a file that YAML readers understand differently.
//!
//! kubectl and Helm follow YAML 1.1, with some rules of their own. Most other tools, and this crate's parser, follow
//! YAML 1.2. The values are never adjusted to match kubectl, since the author may have meant either reading.

use std::collections::HashMap;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::{document::options, kubectl_scalar, tree::Tree};

const NO_BREAK_SPACE: char = '\u{a0}';

/// A field that YAML readers understand differently, or that is not what it looks like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ambiguity {
    /// The path of the field.
    pub field: String,
    /// The line of the field.
    pub line: u64,
    /// What makes the field ambiguous.
    pub cause: Cause,
}

/// What makes a field ambiguous.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields hold")]
pub enum Cause {
    #[error("YAML readers disagree on the key {written}, which kubectl and Helm read as {sent}")]
    Key { written: String, sent: Value },
    #[error("YAML readers disagree on the value {written}, which kubectl and Helm read as {}", describe(sent))]
    Value { written: String, sent: Value },
    #[error("kubectl and Helm round {0}, because it has too many digits for a number")]
    TooManyDigits(String),
    #[error("{0} is not a number that JSON can hold")]
    NotFinite(String),
    #[error("YAML readers disagree here: kubectl and Helm let the later << replace this field, and others keep it")]
    MergeAfterKey,
    #[error("this has a no-break space (U+00A0), which YAML reads as part of the text")]
    NoBreakSpace,
}

fn describe(sent: &Value) -> String {
    if sent.is_string() { "text, and others do not".to_owned() } else { sent.to_string() }
}

impl Cause {
    /// Returns how to write the field so that all readers agree.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Key { .. } => "put the key in quotes",
            Self::Value { sent: Value::Number(_), .. } => {
                "quote it if it is text, or write the number in plain digits with no leading zero"
            }
            Self::Value { .. } | Self::NotFinite(_) => "quote it if it is text",
            Self::TooManyDigits(_) => "quote it if it is text, or use a smaller number",
            Self::MergeAfterKey => "move the << line above the other fields",
            Self::NoBreakSpace => "replace it with an ordinary space",
        }
    }
}

/// A mapping or a list whose end has not been reached yet.
#[derive(Default)]
struct Collection {
    is_mapping: bool,
    anchor: usize,
    /// The number of keys, values or entries so far.
    children: usize,
    /// True if the latest key is `<<`.
    is_merging: bool,
    /// The keys so far, with their offsets. A list has the keys of all of its entries, since a merge can name a list.
    keys: Keys,
}

type Keys = HashMap<String, usize>;

/// Returns the cause of each ambiguity, by the offset in characters of its key or its value. `text` must have been parsed
/// within the limits already.
pub(crate) fn find(text: &str) -> HashMap<usize, Cause> {
    let mut found = HashMap::new();
    let mut open = vec![Collection::default()];
    let mut anchored: HashMap<usize, Keys> = HashMap::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let offset = span.start.index();
        // These are the keys of the node that ends with this event, which its parent may merge.
        let keys = match event {
            Event::MappingStart { anchor_id, .. } | Event::SequenceStart { anchor_id, .. } => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                open.push(Collection { is_mapping, anchor: anchor_id, ..Collection::default() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let Some(Collection { anchor, keys, .. }) = open.pop() else { break };
                if anchor != 0 {
                    anchored.insert(anchor, keys.clone());
                }
                keys
            }
            Event::Alias { anchor_id, .. } => anchored.get(&anchor_id).cloned().unwrap_or_default(),
            Event::Scalar { value, style, tag, .. } => {
                let Some(parent) = open.last_mut() else { break };
                let is_plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let is_key = parent.expects_key();
                if is_plain && let Some(cause) = check_scalar(&value, is_key) {
                    found.insert(offset, cause);
                }
                if is_key {
                    parent.is_merging = is_plain && value == "<<";
                    if !parent.is_merging {
                        parent.keys.insert(value.into_owned(), offset);
                    }
                }
                Keys::new()
            }
            _ => continue,
        };
        let Some(parent) = open.last_mut() else { break };
        found.extend(parent.add_child(keys).into_iter().map(|offset| (offset, Cause::MergeAfterKey)));
    }
    found
}

impl Collection {
    fn expects_key(&self) -> bool {
        self.is_mapping && self.children.is_multiple_of(2)
    }

    /// Counts a key, a value or an entry that has these keys of its own. Returns the offsets of the earlier keys that a
    /// merge of that child repeats.
    fn add_child(&mut self, keys: Keys) -> Vec<usize> {
        let is_merged = self.is_merging && !self.expects_key();
        self.children += 1;
        let mut repeated = Vec::new();
        if is_merged {
            repeated.extend(keys.keys().filter_map(|key| self.keys.get(key)));
        }
        if is_merged || !self.is_mapping {
            self.keys.extend(keys);
        }
        repeated
    }
}

/// Checks a key or a value that has neither quotes nor a tag.
fn check_scalar(written: &str, is_key: bool) -> Option<Cause> {
    if written.starts_with(NO_BREAK_SPACE) || written.ends_with(NO_BREAK_SPACE) || written.contains(":\u{a0}") {
        return Some(Cause::NoBreakSpace);
    }
    if !kubectl_scalar::could_be_non_text(written) {
        return None;
    }
    let Some(sent) = kubectl_scalar::read(written) else { return Some(Cause::NotFinite(written.to_owned())) };
    if is_key {
        let is_same = sent.is_string() || sent.to_string().as_str() == written;
        return (!is_same).then(|| Cause::Key { written: written.to_owned(), sent });
    }
    // YAML 1.2 reads `010` as ten. This crate's parser is set to read eight, as kubectl does.
    let is_octal = written.parse::<i64>().is_ok_and(|decimal| sent != decimal);
    // A number that loses digits is most likely text, such as a commit's hash.
    if !sent.is_i64() && written.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Cause::TooManyDigits(written.to_owned()));
    }
    let is_same = !is_octal
        && (sent.is_i64() && sent.to_string().as_str() == written || own_reading(written) == Some(sent.clone()));
    (!is_same).then(|| Cause::Value { written: written.to_owned(), sent })
}

fn own_reading(written: &str) -> Option<Value> {
    let entries: Vec<Tree> = serde_saphyr::from_str_with_options(&format!("- {written}"), options()).ok()?;
    entries.into_iter().next().map(|tree| tree.value)
}

/// Returns the line of a no-break space that may have caused a syntax error on this line. The parser notices such a space
/// only on the next line that has content.
pub(crate) fn no_break_space_before(text: &str, error_line: u64) -> Option<u64> {
    let lines: Vec<_> = (1..=error_line).zip(text.lines()).collect();
    let with_content = lines.iter().rev().filter(|(_, line)| !line.is_empty() && !line.trim_ascii().starts_with('#'));
    let is_misplaced = |line: &str| {
        let line = line.trim_ascii_start();
        line.starts_with(NO_BREAK_SPACE) || line.starts_with("-\u{a0}") || line.contains(":\u{a0}")
    };
    with_content.take(2).filter(|(_, line)| is_misplaced(line)).last().map(|(number, _)| *number)
}
