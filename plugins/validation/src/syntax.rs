//! The formats that names must have. They are plain code, because a regex would be compiled again in every plugin call.

use std::net::IpAddr;

use celld_sdk::api::Quantity;

pub struct Syntax {
    pub kind: &'static str,
    pub form: &'static str,
    pub accepts: fn(&str) -> bool,
}

pub const FLEET_NAME: Syntax = Syntax {
    kind: "a fleet name",
    form: "up to 40 lower-case letters, digits and inner dashes",
    accepts: |name| name.len() <= 40 && is_label(name),
};
pub const DNS_LABEL: Syntax = Syntax {
    kind: "a DNS label",
    form: "up to 63 lower-case letters, digits and inner dashes",
    accepts: |name| name.len() <= 63 && is_label(name),
};
pub const SUBDOMAIN: Syntax = Syntax {
    kind: "a Kubernetes object name",
    form: "lower-case letters, digits and inner dashes, in parts joined by single dots",
    accepts: is_subdomain,
};
pub const HOSTNAME: Syntax = Syntax {
    kind: "a host name",
    form: "a lower-case DNS name, which may start with *. and may not be an IP address",
    accepts: |name| is_subdomain(name.strip_prefix("*.").unwrap_or(name)) && name.parse::<IpAddr>().is_err(),
};
pub const SECRET_KEY: Syntax = Syntax {
    kind: "a Secret key",
    form: "up to 253 letters, digits, dashes, dots and underscores, other than . and not starting with ..",
    accepts: |key| is_word(key, 253) && key != "." && !key.starts_with(".."),
};
pub const QUALIFIED_NAME: Syntax = Syntax {
    kind: "a label or annotation key",
    form: "name or domain/name, where the name is up to 63 letters, digits and inner dashes, dots or underscores",
    accepts: |key| {
        key.split_once('/').map_or_else(|| is_name(key), |(domain, name)| is_subdomain(domain) && is_name(name))
    },
};
pub const LABEL_VALUE: Syntax = Syntax {
    kind: "a label value",
    form: "up to 63 letters, digits and inner dashes, dots or underscores",
    accepts: |value| value.is_empty() || is_name(value),
};
pub const AWS_BUCKET: Syntax = Syntax {
    kind: "a bucket name",
    form: "3 to 63 lower-case letters, digits and inner dashes or dots",
    accepts: |name| (3..=63).contains(&name.len()) && is_subdomain(name),
};
pub const AZURE_CONTAINER: Syntax = Syntax {
    kind: "a container name",
    form: "3 to 63 lower-case letters, digits and single inner dashes",
    accepts: |name| (3..=63).contains(&name.len()) && is_label(name) && !name.contains("--"),
};
/// Google Cloud Storage allows the most of all stores, so its rule also serves for stores that are not known.
pub const BUCKET: Syntax = Syntax {
    kind: "a bucket name",
    form: "3 to 222 lower-case letters, digits and inner dashes, dots or underscores",
    accepts: |name| {
        name.len() >= 3
            && is_word(name, 222)
            && starts_and_ends_with(name, is_lower_or_digit)
            && !name.contains(|c: char| c.is_ascii_uppercase())
    },
};
pub const PREFIX: Syntax = Syntax {
    kind: "a prefix",
    form: "segments of letters, digits, dashes, underscores and dots, joined by single slashes, none starting with a dot",
    accepts: |prefix| prefix.split('/').all(|segment| is_word(segment, 256) && !segment.starts_with('.')),
};
pub const REGION: Syntax = Syntax {
    kind: "an AWS region",
    form: "a name such as us-east-1, or for another store set endpoint or provider",
    accepts: is_region,
};
pub const IMAGE: Syntax = Syntax {
    kind: "an image pinned by digest",
    form: "registry/repository@sha256: or registry/repository:tag@sha256:, and 64 hex digits",
    accepts: |image| is_pinned_image(image).unwrap_or(false),
};
pub const ENV_NAME: Syntax = Syntax {
    kind: "a celld variable",
    form: "CELLD_ and then upper-case letters, digits and underscores, 128 characters at most",
    accepts: |name| {
        let rest = name.strip_prefix("CELLD_").unwrap_or_default();
        name.len() <= 128
            && rest.starts_with(|c: char| c.is_ascii_uppercase())
            && rest.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
    },
};
pub const RATIO: Syntax = Syntax {
    kind: "a ratio",
    form: "a decimal from 0 to 1",
    accepts: |ratio| {
        ratio.bytes().all(|b| b.is_ascii_digit() || b == b'.')
            && ratio.parse::<Quantity>().is_ok_and(|ratio| ratio.millis() <= 1000)
    },
};
pub const TOPIC: Syntax = Syntax {
    kind: "a Kafka topic",
    form: "up to 249 letters, digits, dashes, dots and underscores",
    accepts: |topic| is_word(topic, 249),
};
pub const EXPORT_CLASS: Syntax = Syntax {
    kind: "a class name",
    form: "up to 128 bytes with no comma or space",
    accepts: |class| class.len() <= 128 && is_list_entry(class),
};
pub const EXPORT_TABLE: Syntax = Syntax {
    kind: "a table name",
    form: "Class.table, up to 256 bytes with no comma or space",
    accepts: |name| {
        name.len() <= 256
            && name.split_once('.').is_some_and(|(class, table)| is_list_entry(class) && is_list_entry(table))
    },
};

/// Returns true if the text can be an entry of a comma-separated list.
pub fn is_list_entry(text: &str) -> bool {
    !text.is_empty() && !text.bytes().any(|b| b == b',' || b.is_ascii_whitespace())
}

fn is_lower_or_digit(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// Returns true if the text is not empty and has only allowed characters.
fn consists_of(text: &str, allowed: fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(allowed)
}

fn starts_and_ends_with(text: &str, allowed: fn(char) -> bool) -> bool {
    text.starts_with(allowed) && text.ends_with(allowed)
}

fn is_label(text: &str) -> bool {
    consists_of(text, |c| is_lower_or_digit(c) || c == '-') && starts_and_ends_with(text, is_lower_or_digit)
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_word(text: &str, max: usize) -> bool {
    text.len() <= max && consists_of(text, |c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn is_name(text: &str) -> bool {
    is_word(text, 63) && starts_and_ends_with(text, |c| c.is_ascii_alphanumeric())
}

fn is_region(text: &str) -> bool {
    let parts: Vec<_> = text.split('-').collect();
    let [country, words @ .., number] = parts.as_slice() else { return false };
    text.len() <= 32
        && country.len() >= 2
        && !words.is_empty()
        && words.iter().chain([country]).all(|word| consists_of(word, |c| c.is_ascii_lowercase()))
        && consists_of(number, |c| c.is_ascii_digit())
}

fn is_pinned_image(image: &str) -> Option<bool> {
    let (name, digest) = image.split_once("@sha256:")?;
    let (registry, repository) = name.split_once('/')?;
    let (repository, tag) = repository.split_once(':').unwrap_or((repository, "latest"));
    let (host, port) = registry.split_once(':').unwrap_or((registry, "0"));
    let is_separator = |gap: &str| matches!(gap, "." | "_" | "__") || gap.bytes().all(|b| b == b'-');
    let is_component =
        |part: &str| starts_and_ends_with(part, is_lower_or_digit) && part.split(is_lower_or_digit).all(is_separator);
    Some(
        digest.len() == 64
            && consists_of(digest, |c| matches!(c, '0'..='9' | 'a'..='f'))
            && host.split(['.', '-']).all(|part| consists_of(part, is_lower_or_digit))
            && is_word(tag, 128)
            && !tag.starts_with(['.', '-'])
            && port.len() <= 5
            && consists_of(port, |c| c.is_ascii_digit())
            && repository.split('/').all(is_component),
    )
}

/// Returns true if the text can be the class or the ID of a cell.
pub fn is_cell_name(text: &str, max: usize) -> bool {
    text.len() <= max && consists_of(text, |c| c.is_ascii_alphanumeric() || "_$.-".contains(c))
}
