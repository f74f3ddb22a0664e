//! Checks that a citation's quotation is where the agent says it is.

use crate::change::diff;
use crate::protocol::{Citation, CitationCheck};
use crate::util::text::{self, words};

/// `file` is the cited file in the final source, if there is one that the agent may cite.
pub fn check(citation: Citation, file: Option<&[u8]>) -> CitationCheck {
    let problem = match file {
        None => Some("there is no such file".to_owned()),
        Some(file) => mismatch(&citation, file),
    };
    CitationCheck { citation, sha256: file.map(text::sha256), matched: problem.is_none(), problem }
}

fn mismatch(citation: &Citation, file: &[u8]) -> Option<String> {
    let quote = citation.quote.replace("\r\n", "\n");
    let quote = quote.trim_end_matches(['\r', '\n']);
    if quote.trim().is_empty() {
        return Some("the quotation is empty".to_owned());
    }
    let lines = diff::split_lines(file);
    let text_of = |lines: &[&[u8]]| String::from_utf8_lossy(&lines.concat()).replace("\r\n", "\n");
    let (start, end) = (citation.start as usize, citation.end as usize);
    let cited = lines.get(start.wrapping_sub(1)..end).filter(|cited| !cited.is_empty());
    if cited.is_some_and(|cited| text_of(cited).contains(quote)) {
        return None;
    }
    let whole = text_of(&lines);
    let found = match whole.find(quote).map(|at| whole[..at].matches('\n').count() + 1) {
        Some(line) => format!("it starts on line {line}"),
        None => "it is nowhere in the file".to_owned(),
    };
    Some(match cited {
        Some(_) => format!("the quotation is not in lines {start} to {end}; {found}"),
        None => format!(
            "lines {start} to {end} are no range in a file of {}",
            words::count(lines.len(), "line")
        ),
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::*;
    use crate::util::for_all;

    fn problem(start: u32, end: u32, quote: &str) -> Option<String> {
        let citation = Citation { path: "f".into(), start, end, quote: quote.into() };
        check(citation, Some(b"a\r\nb\r\nlast")).problem
    }

    #[test]
    fn line_endings_make_no_difference() {
        assert_eq!(
            [problem(1, 2, "a\nb"), problem(1, 2, "a\r\nb\r\n"), problem(3, 3, "last\n")],
            [None, None, None]
        );
    }

    #[test]
    fn the_range_and_the_quotation_must_both_be_right() {
        assert!(problem(1, 1, "b").unwrap().ends_with("it starts on line 2"));
        assert!(problem(1, 3, "A").unwrap().ends_with("nowhere in the file"));
        assert_eq!(problem(1, 1, " \n").unwrap(), "the quotation is empty");
        for (start, end) in [(0, 1), (2, 1), (1, 4), (u32::MAX, u32::MAX)] {
            assert!(problem(start, end, "a").unwrap().contains("no range"));
        }
    }

    #[test]
    fn a_random_citation_matches_exactly_when_its_range_holds_the_quoted_line() {
        let ending = || select(vec!["\n", "\r\n"]);
        let cases = (vec(ending(), 1..9), ending(), [0..10usize, 0..10, 0..8, 0..8]);
        for_all(2000, cases, |(endings, joint, [start, end, first, length])| {
            let (count, first) = (endings.len(), first % endings.len());
            let last = first + length % (count - first);
            let lines: Vec<String> = (0..count).map(|at| format!("<é{at}>")).collect();
            let file: String =
                lines.iter().zip(endings).map(|(line, end)| format!("{line}{end}")).collect();
            let quote = lines[first..=last].join(joint);
            let citation =
                Citation { path: "f".into(), start: start as u32, end: end as u32, quote };
            let holds = (1..=first + 1).contains(&start) && (last + 1..=count).contains(&end);
            assert_eq!(check(citation, Some(file.as_bytes())).matched, holds);
        });
    }
}
