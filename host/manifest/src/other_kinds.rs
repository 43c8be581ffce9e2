//! Leaves out the documents of other kinds before a file is parsed, so that a fault in one of them cannot fail the file.

/// Returns the text with an empty line in place of each line of an unwanted document. `is_wanted` is asked about the
/// value of each top-level `kind` and `apiVersion`, and one wanted value keeps the document. A document with no top-level
/// `kind:` line, such as JSON, is kept too.
pub fn blank_unwanted(text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut kept = String::with_capacity(text.len());
    for document in lines.chunk_by(|_, next| separator(next).is_none()) {
        let values = |key: &'static str| document.iter().filter_map(move |line| value_of(key, line));
        if values("kind:").next().is_none() || values("kind:").chain(values("apiVersion:")).any(&is_wanted) {
            kept.extend(document.iter().copied());
        } else {
            // Without its separator, the empty lines would become part of the document before it.
            kept.extend(separator(document[0]));
            kept.push_str(&"\n".repeat(document.len()));
        }
    }
    kept
}

fn separator(line: &str) -> Option<&'static str> {
    ["---", "..."].into_iter().find(|separator| line.starts_with(separator))
}

fn value_of<'a>(key: &str, line: &'a str) -> Option<&'a str> {
    let value = line.strip_prefix(key)?.split_whitespace().next()?.trim_matches(['"', '\'']);
    // Anything else, such as an alias, has a meaning that only the parser knows.
    value.starts_with(|c: char| c.is_ascii_alphabetic()).then_some(value)
}
