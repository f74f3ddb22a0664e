//! Words counts, times, sizes and suggestions in the same way for every output.

/// `1 test`, `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `40 ms`, `1.5 s`, `2 min 05 s`, `1 h 02 min`.
pub fn duration(ms: u64) -> String {
    let seconds = ms / 1000;
    match seconds {
        0 => format!("{ms} ms"),
        1..60 => format!("{seconds}.{} s", ms % 1000 / 100),
        60..3600 => format!("{} min {:02} s", seconds / 60, seconds % 60),
        _ => format!("{} h {:02} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// How long ago something was: `now`, `5m`, `3h`, `12d`.
pub fn age(seconds: i64) -> String {
    match seconds {
        ..60 => "now".to_owned(),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// `12 B`, `1.5 KiB`, `3.0 MiB`.
pub fn size(bytes: u64) -> String {
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(bits, _)| bytes >> bits > 0) {
        Some((bits, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << bits) as f64),
        None => format!("{bytes} B"),
    }
}

/// The first few of `names`, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], shown: usize) -> String {
    let listed = names.iter().take(shown).map(AsRef::as_ref).collect::<Vec<&str>>().join(", ");
    match names.len().saturating_sub(shown) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// `word` as it must be typed into a shell.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from)
}

/// The known word that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = super::one_line(word, 200).to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 3).clamp(1, 3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// ` Did you mean X?` with its leading space, or nothing.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, known).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}

/// Whether `word` is one of the words in `list`, which spaces separate.
pub fn listed(list: &str, word: &str) -> bool {
    let list = list.as_bytes();
    let Some(&first) = word.as_bytes().first() else { return false };
    memchr::memchr_iter(first, list).any(|at| {
        (at == 0 || list[at - 1] == b' ')
            && matches!(list[at..].strip_prefix(word.as_bytes()), Some([] | [b' ', ..]))
    })
}

/// Whether these bytes of the text are not just a part of a longer name.
pub fn is_whole_word(text: &[u8], at: usize, length: usize) -> bool {
    let in_word =
        |at: usize| text.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    !(in_word(at.wrapping_sub(1)) || in_word(at + length) && in_word(at + length - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_naturally() {
        assert_eq!([40, 1550, 125_000].map(duration), ["40 ms", "1.5 s", "2 min 05 s"]);
        assert_eq!([size(12), size(1536)], ["12 B", "1.5 KiB"]);
        assert_eq!(some_of(&["a", "b", "c"], 2), "a, b and 1 more");
    }
}
