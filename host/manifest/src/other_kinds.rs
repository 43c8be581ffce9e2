//! Leaves out the documents of other kinds before a file is parsed, so that a fault in one of them cannot fail the file.

/// Returns the text with an empty line in place of each line of an unwanted document. `is_wanted` is asked about the
/// value of each top-level `kind` and `apiVersion`. A document is kept if any of those is wanted, or if it has no such
/// `kind`, as JSON has not.
pub fn blank(text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut kept = String::with_capacity(text.len());
    for document in lines.chunk_by(|_, next| !next.starts_with("---") && !next.starts_with("...")) {
        let values = |key: &'static str| document.iter().filter_map(move |line| value_of(key, line));
        if values("kind:").next().is_none() || values("kind:").chain(values("apiVersion:")).any(&is_wanted) {
            kept.extend(document.iter().copied());
        } else {
            kept.push_str(&"\n".repeat(document.len()));
        }
    }
    kept
}

fn value_of<'a>(key: &str, line: &'a str) -> Option<&'a str> {
    let value = line.strip_prefix(key)?.split_whitespace().next()?.trim_matches(['"', '\'']);
    // Anything else, such as an alias, has a meaning that only the parser knows.
    value.starts_with(|c: char| c.is_ascii_alphabetic()).then_some(value)
}
