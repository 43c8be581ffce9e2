//! Matches names against patterns.

/// Returns true if the name fits the pattern, in which `*` stands for any run of characters.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((prefix, pattern)) = pattern.split_once('*') else { return pattern == name };
    let (middle, suffix) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(between) = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix)) else { return false };
    middle.split('*').try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use super::matches_pattern;

    #[test]
    fn a_star_stands_for_any_run_of_characters() {
        for (pattern, name, expected) in [
            ("fleets", "fleets", true),
            ("fleet", "fleets", false),
            ("fleet*", "fleet", true),
            ("*-prod", "shop-prod", true),
            ("*-prod", "shop-prod-2", false),
            ("team-*-prod", "team-a-prod", true),
            ("team-*-prod", "team-prod", false),
            ("*-eu-*", "shop-eu-2", true),
            ("a*b*c*d", "acbd", false),
            ("*", "any", true),
        ] {
            assert_eq!(matches_pattern(pattern, name), expected, "{pattern} {name}");
        }
    }
}
