//! Finds the word that someone meant to write.

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No field has a name this long, and the distance costs the product of the two lengths.
    if word.len() > 64 {
        return None;
    }
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = plain(word);
    let distance = |candidate: &str| {
        let candidate = plain(candidate);
        let edits = strsim::damerau_levenshtein(&word, &candidate);
        let is_part = word.len() >= 4 && (candidate.contains(&word) || word.contains(&candidate));
        (edits <= word.len().div_ceil(4) || is_part).then_some(edits)
    };
    candidates.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate))).min().map(|(_, best)| best)
}
