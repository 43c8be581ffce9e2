//! Helpers for text. Above all, they make untrusted text, such as a plugin's, safe to show.

mod pattern;

use std::error::Error;

pub use pattern::matches_pattern;

/// The longest message that is taken from a plugin. An Event's note holds 1,024 bytes, and the operator adds its own
/// text to the message.
pub const MESSAGE_BYTES: usize = 800;

/// Returns at most `max` bytes of `text`, with a space in place of every character that could control a terminal or
/// forge a line.
pub fn clean(text: &str, max: usize) -> String {
    const ELLIPSIS: char = '…';
    let make_safe = |c: char| {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders { ' ' } else { c }
    };
    let text = text.trim();
    if text.len() <= max {
        return text.chars().map(make_safe).collect();
    }
    let kept = &text[..text.floor_char_boundary(max.saturating_sub(ELLIPSIS.len_utf8()))];
    kept.chars().map(make_safe).chain([ELLIPSIS]).collect()
}

/// Returns an error's message, followed by that of its root cause. A library's message for a failed connection often
/// leaves out the cause, such as "Too many open files".
pub fn with_root_cause(error: &(dyn Error + 'static)) -> String {
    let message = error.to_string();
    match std::iter::successors(error.source(), |cause| (*cause).source()).last().map(ToString::to_string) {
        Some(cause) if !message.contains(&cause) => format!("{message}: {cause}"),
        _ => message,
    }
}

#[cfg(test)]
mod tests {
    use super::clean;

    #[test]
    fn escapes_and_line_breaks_become_spaces() {
        assert_eq!(clean("a\x1b[2Jb\r\nc\u{202e}d", 100), "a [2Jb  c d");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(clean("ééééé", 8), "éé…");
    }
}
