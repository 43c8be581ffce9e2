//! Builds and splits field paths such as `spec.env[2].name` and `metadata.labels[example.com/tier]`.

/// Returns the path of a field of `parent`. A key that could be mistaken for a path goes in brackets.
pub fn field(parent: &str, key: &str) -> String {
    if key.is_empty() || key.contains(['.', '[', ']', '/']) {
        entry(parent, key)
    } else if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

/// Returns the path of an entry of the list or map at `parent`.
pub fn entry(parent: &str, key: impl std::fmt::Display) -> String {
    format!("{parent}[{key}]")
}

/// Returns the keys and indexes of a path, in order.
pub fn segments(mut path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    while !path.is_empty() {
        let (segment, rest) = match path.strip_prefix('[') {
            Some(inner) => inner.split_once(']').unwrap_or((inner, "")),
            None => path.split_at(path.find(['.', '[']).unwrap_or(path.len())),
        };
        segments.push(segment);
        path = rest.strip_prefix('.').unwrap_or(rest);
    }
    segments
}

/// Returns true if `path` is `ancestor` or is a field within `ancestor`.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    segments(path).starts_with(&segments(ancestor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_in_a_key_do_not_split_it() {
        let path = field(&entry("spec.env", 2), "example.com/a");
        assert_eq!(path, "spec.env[2][example.com/a]");
        assert_eq!(segments(&path), ["spec", "env", "2", "example.com/a"]);
    }

    #[test]
    fn a_longer_name_is_not_within_a_shorter_one() {
        assert!(is_within("spec.routing.source", "spec.routing"));
        assert!(!is_within("spec.routingTable", "spec.routing"));
    }
}
