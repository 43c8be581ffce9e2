//! Reads the YAML or JSON documents of a file in UTF-8 or UTF-16.

use std::{
    collections::HashMap,
    io::{self, Read},
    sync::Arc,
};

use serde_json::Value;
use serde_saphyr::{Budget, NonFiniteFloatPolicy, Options, UserMessageFormatter, budget::BudgetBreach};

use crate::{
    Ambiguity, Cause, ambiguity, other_kinds, path,
    text::{check_characters, decode, read_text},
    tree::{Lines, Tree},
};

/// The size of the largest file that is read. It fits a thousand fleets as `kubectl get` prints them.
pub const MAX_BYTES: usize = 16 << 20;
/// The deepest nesting that is read. CRDs, the deepest objects in common use, need about half of this depth.
pub const MAX_DEPTH: usize = 64;
/// The most values in a file, once its aliases are expanded.
const MAX_VALUES: usize = 1_000_000;

/// One document of a file, with the line of each field.
#[derive(Clone, Debug)]
pub struct Document {
    /// The content of the document.
    pub value: Value,
    lines: Lines,
    /// The ambiguities of the whole file, by offset.
    causes: Arc<HashMap<usize, Cause>>,
}

/// Why the documents of a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Reading the file failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file exceeds a limit on its size, depth or number of values.
    #[error("{0}")]
    TooLarge(String),
    /// The file is not valid YAML or JSON.
    #[error("{message}; {remedy}")]
    Malformed {
        /// The line on which reading stopped.
        line: u64,
        /// What is wrong with the file.
        message: String,
        /// How to fix the file.
        remedy: &'static str,
    },
}

/// Reads the documents of a YAML or JSON file. Empty documents are left out.
pub fn read(source: impl Read) -> Result<Vec<Document>, ReadError> {
    parse(read_text(source)?)
}

/// Reads a file of Kubernetes manifests. A YAML document is left out, whatever its faults, if `is_wanted` is false for
/// both its `kind` and its `apiVersion`. Objects of other kinds can still come from JSON and from lists.
pub fn read_kinds(source: impl Read, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Document>, ReadError> {
    let (text, is_damaged) = decode(source)?;
    let text = other_kinds::blank_unwanted(&text, |name| name == "List" || is_wanted(name.trim_end_matches("List")));
    parse(check_characters(text, is_damaged)?)
}

fn parse(text: String) -> Result<Vec<Document>, ReadError> {
    let text = separate_json_documents(text);
    let trees: Vec<Tree> = serde_saphyr::from_str_multiple_with_options(&text, options()).map_err(|error| {
        let error = to_read_error(&error);
        if let ReadError::Malformed { line, .. } = error
            && let Some(line) = ambiguity::no_break_space_before(&text, line)
        {
            let cause = Cause::NoBreakSpace;
            return ReadError::Malformed { line, message: cause.to_string(), remedy: cause.remedy() };
        }
        error
    })?;
    let causes = Arc::new(ambiguity::find(&text));
    let documents = trees.into_iter().filter(|tree| !tree.value.is_null());
    Ok(documents.map(|Tree { value, lines }| Document { value, lines, causes: causes.clone() }).collect())
}

impl Document {
    /// Returns the line of a field. If the file lacks the field, returns the line of the field's nearest ancestor.
    pub fn line(&self, field: &str) -> u64 {
        let mut lines = &self.lines;
        for segment in path::segments(field) {
            let Some(part) = lines.parts.get(segment) else { break };
            lines = part;
        }
        lines.line
    }

    /// Returns the fields that YAML readers understand differently, in the order of their lines.
    pub fn ambiguities(&self) -> Vec<Ambiguity> {
        let mut found = Vec::new();
        if !self.causes.is_empty() {
            self.collect_ambiguities(&self.value, &self.lines, "", &mut found);
        }
        found.sort_by_key(|ambiguity| ambiguity.line);
        found
    }

    fn collect_ambiguities(&self, value: &Value, lines: &Lines, field: &str, found: &mut Vec<Ambiguity>) {
        if let Some(cause) = lines.offsets.iter().flatten().find_map(|offset| self.causes.get(offset)) {
            found.push(Ambiguity { field: field.to_owned(), line: lines.line, cause: cause.clone() });
        }
        for (name, part) in &lines.parts {
            match name.parse::<usize>() {
                Ok(index) if value.is_array() => {
                    self.collect_ambiguities(&value[index], part, &path::entry(field, index), found);
                }
                _ => self.collect_ambiguities(&value[name], part, &path::field(field, name), found),
            }
        }
    }

    /// Returns the objects in a `List` or an array, at any depth. Any other document is returned as the only object.
    pub fn into_objects(mut self) -> Vec<Self> {
        let list = self.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
        let api_version = self.value["apiVersion"].clone();
        if list.is_some() && self.value["items"].is_array() {
            self.value = self.value["items"].take();
            self.lines = self.lines.parts.remove("items").unwrap_or_default();
        }
        let Value::Array(items) = self.value else { return vec![self] };
        let objects = items.into_iter().enumerate().flat_map(|(index, mut value)| {
            // The items of a typed list need not repeat their type.
            if let (Some(kind), Some(fields)) = (list.as_deref().filter(|kind| !kind.is_empty()), value.as_object_mut())
            {
                fields.entry("kind").or_insert(kind.into());
                fields.entry("apiVersion").or_insert(api_version.clone());
            }
            let lines = self.lines.parts.remove(&index.to_string()).unwrap_or_default();
            Self { value, lines, causes: self.causes.clone() }.into_objects()
        });
        objects.collect()
    }
}

/// Puts `---` before each of a series of JSON documents. `jq` writes such a series, which kubectl accepts although it
/// is not YAML. The separator goes on the document's first line, so that line numbers stay the same.
fn separate_json_documents(text: String) -> String {
    if !text.trim_start().starts_with('{') {
        return text;
    }
    let mut stream = serde_json::Deserializer::from_str(&text).into_iter::<serde::de::IgnoredAny>();
    let mut separated = String::new();
    let mut start = 0;
    while let Some(document) = stream.next() {
        if document.is_err() {
            return text;
        }
        let piece = &text[start..stream.byte_offset()];
        let (before, line) = piece.split_at(piece.len() - piece.trim_start().len());
        let before = before.trim_end_matches([' ', '\t']);
        separated.extend([before, if start > 0 && before.is_empty() { "\n--- " } else { "--- " }, line]);
        start = stream.byte_offset();
    }
    separated
}

/// Returns the parser's options. Scalars are read as kubectl reads them: `yes` is true and `010` is eight.
pub(crate) fn options() -> Options {
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.flow_nesting_limit = MAX_DEPTH;
    budget.max_nodes = MAX_VALUES;
    budget.max_events = 3 * MAX_VALUES;
    budget.max_documents = MAX_VALUES;
    budget.max_total_scalar_bytes = 2 * MAX_BYTES;
    // It is normal for hundreds of fleets to use one anchor. The limit on values still stops runaway alias expansion.
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_VALUES / 4;
    options.legacy_octal_numbers = true;
    // Such a value is reported as an ambiguity of its own object, and does not fail the file.
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    options.emit_comments = false;
    options.with_snippet = false;
    options
}

fn to_read_error(error: &serde_saphyr::Error) -> ReadError {
    let cause = error.original_error();
    let text = cause.render_with_formatter(&UserMessageFormatter);
    let too_deep =
        || ReadError::TooLarge(format!("it is nested deeper than the limit of {MAX_DEPTH} levels; flatten it"));
    let too_many = |what: &str| ReadError::TooLarge(format!("{what}; split it, or use fewer aliases"));
    match (error.budget_breach(), cause) {
        (Some(BudgetBreach::Depth { .. }), _) => too_deep(),
        _ if text.contains("recursion limit") => too_deep(),
        (Some(BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. }), _) => {
            too_many(&format!("it has more than the limit of {MAX_VALUES} values"))
        }
        (Some(_), _) | (_, serde_saphyr::Error::AliasReplayLimitExceeded { .. }) => too_many(&format!(
            "its aliases expand past the limit of {} values or {} MiB",
            MAX_VALUES / 4,
            MAX_BYTES >> 19
        )),
        _ => {
            let remedy = match cause {
                serde_saphyr::Error::DuplicateMappingKey { .. } => "keep one of the two",
                _ if text.contains("tab") => "indent with spaces",
                _ => "correct the YAML on or just before this line",
            };
            let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message).to_owned();
            ReadError::Malformed { line: error.location().map_or(1, |location| location.line()), message, remedy }
        }
    }
}
