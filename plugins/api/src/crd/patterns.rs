//! The regular expressions in the schemas, each with what it asks for in plain words.

macro_rules! patterns {
    ($($name:ident = $regex:literal, $words:literal;)*) => {
        $(#[doc = $words] pub const $name: &str = $regex;)*

        /// Returns in plain words what a pattern of this module requires, for error messages.
        pub fn describe(pattern: &str) -> Option<&'static str> {
            match pattern {
                $($name => Some($words),)*
                _ => None,
            }
        }
    };
}

patterns! {
    DNS_LABEL = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
        "lower-case letters, digits and dashes, with no dash at either end";
    OBJECT_NAME = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$",
        "lower-case letters, digits, dashes and dots, with a letter or digit at each end";
    DNS_NAME = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
        "a lower-case DNS name";
    HOSTNAME = r"^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
        "a lower-case host name with no scheme, port or path; it may start with `*.`";
    IMAGE = r"^([a-z0-9]+([.-][a-z0-9]+)*|localhost)(:[0-9]{1,5})?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?@sha256:[a-f0-9]{64}$",
        "`registry/repository@sha256:` or `registry/repository:tag@sha256:`, and 64 hex digits";
    CPU = r"^[0-9]+(\.[0-9]+)?m?$",
        "cores or millicores, such as `\"2\"` or `250m`";
    BYTES = r"^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$",
        "a size such as `512Mi` or `2Gi`";
    DURATION = r"^([0-9]{1,6}[smhd])+$", "a duration such as `90s`, `1h30m` or `7d`";
    BUCKET = r"^[a-z0-9][a-z0-9._-]*[a-z0-9]$",
        "a bare bucket name: lower-case letters, digits, dashes, dots and underscores, with no `s3://`";
    PREFIX = r"^[A-Za-z0-9_-][A-Za-z0-9_.-]*(/[A-Za-z0-9_-][A-Za-z0-9_.-]*)*$",
        "a path such as `team/shop`, of letters, digits and `_-.`, with no slash at either end and no segment that starts with a dot";
    REGION = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$",
        "a region such as `us-east-1` or `auto`";
    AZURE_ACCOUNT = r"^[a-z0-9]+$",
        "lower-case letters and digits";
    ENV_NAME = r"^CELLD_[A-Z][A-Z0-9_]*$",
        "an upper-case name that starts with `CELLD_`";
    SECRET_KEY = r"^[-._a-zA-Z0-9]+$",
        "letters, digits, dashes, dots and underscores";
    TOPIC = r"^[a-zA-Z0-9._-]+$",
        "letters, digits, dashes, dots and underscores";
    ORIGIN = r"^https?://[^/?#@]+/?$",
        "`http://` or `https://` and a host, with no path, query or credentials";
    BASE_URL = r"^https?://[^/?#@]+(/[^?#]*)?$",
        "an `http://` or `https://` URL with no query, fragment or credentials";
    RATIO = r"^(0(\.[0-9]+)?|1(\.0+)?)$",
        "a decimal from 0 to 1 in quotes, such as `\"0.25\"`";
    EXPORT_CLASS = r"^[^,\s]+$",
        "one class name, with no comma or space";
    EXPORT_TABLE = r"^[^,.\s]+\.[^,\s]+$",
        "`Class.table`, with no comma or space";
    BROKER = r"^[^,\s]+:[0-9]{1,5}$",
        "one `host:port`";
    CELL_NAME = r"^[A-Za-z0-9_$.-]+$",
        "letters, digits and the characters `_$.-`";
    STORAGE_URL = r"^(s3|gs|az)://[a-z0-9._-]+/[A-Za-z0-9_./-]+$",
        "`s3://bucket/prefix`, or the same with `gs://` or `az://`";
    SHA256 = r"^[a-f0-9]{64}$",
        "64 lower-case hex digits";
    QUALIFIED_NAME = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$",
        "`name` or `domain/name`, the name being up to 63 letters, digits and inner dashes, dots or underscores";
    LABEL_VALUE = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$",
        "up to 63 letters, digits and inner dashes, dots or underscores";
    CONDITION_REASON = r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
        "one CamelCase word";
    CONDITION_TYPE = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$",
        "one CamelCase word, with an optional `domain/` before it";
}
