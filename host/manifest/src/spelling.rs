//! Finds the word that someone meant to write.

/// Returns the candidate that `word` is most likely a misspelling of, if any candidate is close enough.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No field has a name this long, and computing the distance takes time proportional to both lengths.
    if word.len() > 64 {
        return None;
    }
    let normalize = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = normalize(word);
    let distance = |candidate: &str| {
        let candidate = normalize(candidate);
        let edits = strsim::damerau_levenshtein(&word, &candidate);
        let is_part = word.len() >= 4 && (candidate.contains(&word) || word.contains(&candidate));
        (edits <= word.len().div_ceil(4) || is_part).then_some(edits)
    };
    candidates.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate))).min().map(|(_, best)| best)
}
