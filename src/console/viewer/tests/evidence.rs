//! Findings, citations, marks and comments beside the code.

use super::marks::{held, shown, unheld};
use super::*;
use crate::protocol::{Citation, CitationCheck, Comment, Finding, FindingKind};

const OLD: &str = r#"import { readFile } from "node:fs/promises";

/** One line of a ledger. */
export interface Entry {
  account: string;
  cents: number;
}

export class Ledger {
  private entries: Entry[] = [];

  /** Reads `account,cents` lines. */
  parse(text: string): Entry[] {
    const found: Entry[] = [];
    for (const line of text.split("\n")) {
      const [account, cents] = line.split(",");
      if (!cents) throw new Error(`bad line: ${line}`);
      found.push({ account, cents: parseInt(cents) });
    }
    return found;
  }

  async load(path: string): Promise<void> {
    this.entries = this.parse(await readFile(path, "utf8"));
  }

  balance(account: string): number {
    const own = this.entries.filter((entry) => entry.account === account);
    return own.reduce((sum, entry) => sum + entry.cents, 0);
  }
}
"#;
const LEDGER: &str = "src/ledger.ts";

pub fn comment(path: &str, line: Option<u32>, text: &str) -> Comment {
    let (id, path, who) = (format!("c{}", line.unwrap_or(0)), path.to_owned(), "you".to_owned());
    let at = jiff::Timestamp::UNIX_EPOCH;
    Comment {
        id,
        path,
        side: Side::New,
        line,
        text: text.to_owned(),
        who,
        at,
        ..Comment::default()
    }
}

fn citation(path: &str, start: u32, end: u32, problem: Option<&str>) -> CitationCheck {
    CitationCheck {
        citation: Citation { path: path.to_owned(), start, end, quote: String::new() },
        sha256: Some(text::sha256(numbered(40, &[]))),
        matched: problem.is_none(),
        problem: problem.map(str::to_owned),
    }
}

fn patch() -> Patch {
    let new = OLD
        .replace(
            "split(\"\\n\")) {",
            "split(/\\r?\\n/)) {\n      if (line.trim() === \"\") continue;",
        )
        .replace("entry.account === account", "entry.account === account.trim()");
    let mut patch = Patch::of(LEDGER, OLD, new);
    let test = "def test_totals(ledger):\n    ledger.load(\"a.csv\")  # two accounts\n";
    let old = format!("{test}    assert ledger.balance(\"cash\") == 1200\n");
    patch.add("tests/test_ledger.py", Some(old.as_bytes()), Some(test.as_bytes())).class =
        Class::Tests;
    patch.blob(numbered(40, &[]).as_bytes());
    patch
}

fn annotate(viewer: &mut Viewer) {
    let survivor = unheld(LEDGER, 29, "account === account.trim()", "account === account");
    viewer.add_marks(shown(&[held(LEDGER, 15..=16, "skips blank lines", true), survivor]), true);
    let finding =
        Finding::new(FindingKind::AssertionRemoved, "test_totals lost its only assertion.");
    viewer.set_findings(&[finding.at("tests/test_ledger.py", Side::Old, 3)]);
    viewer.set_citations(&[
        citation(LEDGER, 17, 18, None),
        citation("docs/format.txt", 20, 21, Some("the quotation is not in these lines")),
    ]);
    let text = "Trimming here hides a typo in the caller. Is it needed for this bug at all?";
    viewer.set_comments(&[comment(LEDGER, Some(29), text)]);
    viewer
        .set_reviewed([(LEDGER, crate::review::Reviewed { is_whole: true, changes: Vec::new() })]);
}

#[test]
fn evidence_stands_beside_the_code() {
    let mut bench = patch().open(80, 50);
    annotate(&mut bench.viewer);
    insta::assert_snapshot!("unified", bench.draw());
    bench.buffer.resize(Rect::new(0, 0, 160, 50));
    insta::assert_snapshot!("side_by_side", bench.press(&[Move::ToggleSideBySide]));
}

#[test]
fn evidence_that_arrives_later_leaves_the_cursor_where_it_is() {
    let mut bench = patch().open(80, 12);
    bench.viewer.jump(LEDGER, Side::New, Some(30));
    bench.draw();
    let before = (bench.line(), bench.find("▌"));
    annotate(&mut bench.viewer);
    bench.draw();
    assert_eq!((bench.line(), bench.find("▌")), before);
}

#[test]
fn a_comment_is_found_from_its_line_and_from_its_own_rows() {
    let mut bench = patch().open(80, 24);
    bench
        .viewer
        .set_comments(&[comment(LEDGER, Some(5), "one\ntwo"), comment(LEDGER, None, "all")]);
    assert_eq!(bench.viewer.comment_at_cursor(), Some("c0"));
    bench.viewer.jump(LEDGER, Side::Old, Some(5));
    for expected in [Some("c5"), Some("c5"), Some("c5"), None] {
        assert_eq!(bench.viewer.comment_at_cursor(), expected);
        bench.press(&[Move::Down]);
    }
}

#[test]
fn evidence_on_lines_that_do_not_exist_is_still_shown() {
    let mut bench = patch().open(80, 24);
    bench.viewer.set_comments(&[comment(LEDGER, Some(u32::MAX), "far\x1b[2J")]);
    bench.viewer.set_citations(&[citation(LEDGER, 0, u32::MAX, Some("no such lines"))]);
    bench.shows(&["Line 4294967295: far<U+001B>[2J", "no such lines"]);
}

#[test]
fn a_cited_file_can_be_read_even_when_the_patch_is_empty() {
    let mut patch = Patch::default();
    patch.blob(numbered(40, &[]).as_bytes());
    let mut bench = patch.open(80, 24);
    bench.shows(&["No changes."]);
    bench.viewer.set_citations(&[citation("notes.txt", 20, 20, None)]);
    assert!(bench.viewer.jump("notes.txt", Side::New, Some(20)));
    bench.shows(&["cited, not changed", "▌ 20 ✓   line 20"]);
}
