//! Reads and writes the header and the W3C baggage member by which a request names a preview.

use axum::http::{HeaderMap, HeaderName, HeaderValue};

const HEADER: HeaderName = HeaderName::from_static("x-celld-preview");
const BAGGAGE: HeaderName = HeaderName::from_static("baggage");
const MEMBER: &[u8] = b"celld-preview";

/// Removes the header and the baggage member from a request, and returns the preview that they named. The header takes
/// precedence.
pub fn take(headers: &mut HeaderMap) -> Option<String> {
    let mut name = headers.remove(HEADER).map(|value| text(value.as_bytes())).filter(|name| !name.is_empty());
    let all: Vec<_> = headers.get_all(BAGGAGE).iter().cloned().collect();
    let mut others = Vec::new();
    for member in all.iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii) {
        let mut parts = member.splitn(3, |byte| b"=;".contains(byte));
        if parts.next().map(<[u8]>::trim_ascii) == Some(MEMBER) {
            name.get_or_insert_with(|| text(parts.next().unwrap_or_default()));
        } else if !member.is_empty() {
            others.push(member);
        }
    }
    headers.remove(BAGGAGE);
    if let Some(rest) = HeaderValue::from_bytes(&others.join(&b',')).ok().filter(|rest| !rest.is_empty()) {
        headers.insert(BAGGAGE, rest);
    }
    name
}

/// Adds the header and the baggage member to a request that has neither, so that the application can forward them.
pub fn put(headers: &mut HeaderMap, preview: &str) {
    let own = [MEMBER, b"=", preview.as_bytes()].concat();
    let members = match headers.get(BAGGAGE) {
        Some(rest) => [rest.as_bytes(), b",", &own].concat(),
        None => own,
    };
    for (name, value) in [(HEADER, preview.as_bytes()), (BAGGAGE, &members)] {
        headers.extend(HeaderValue::from_bytes(value).map(|value| (name, value)));
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_header_does_not_hide_the_baggage() {
        let preview_header = [(HEADER, ""), (BAGGAGE, "user=a, celld-preview=search;p=1")];
        let mut headers =
            preview_header.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect();
        assert_eq!(take(&mut headers).as_deref(), Some("search"));
        assert_eq!(headers.values().collect::<Vec<_>>(), ["user=a"]);
    }
}
