//! Nothing is cut, obeyed or dropped silently.

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::style::Modifier;

use super::*;

#[test]
fn wide_glyphs_and_tabs_keep_the_columns_in_line() {
    let mut bench =
        Patch::of("a.txt", "", "你好\tworld\nabcd\tworld\n1️⃣ end\nab end\n").open(60, 8);
    bench.shows(&["你好→   world", "1️⃣ end"]);
    assert_eq!(bench.find("→   world").unwrap().0, bench.find("abcd").unwrap().0 + 4);
    assert_eq!(bench.find(" end").unwrap().0, bench.find("ab end").unwrap().0 + 2);
}

/// vt100 gives a keycap one column where ratatui gives it two, as many terminals do.
#[test]
fn scrolling_leaves_nothing_behind_on_a_terminal_that_disagrees_about_emoji() {
    let text = "xxxxxxxx\n1️⃣ end\n".repeat(10);
    let mut bench = Patch::of("a.txt", "", text).open(40, 6);
    let mut terminal = vt100::Parser::new(6.try_into().unwrap(), 40.try_into().unwrap(), 0);
    let mut shown = Buffer::empty(bench.buffer.area);
    for _ in 0..4 {
        let mut bytes = Vec::new();
        CrosstermBackend::new(&mut bytes).draw(shown.diff(&bench.buffer).into_iter()).unwrap();
        terminal.process(&bytes);
        shown = bench.buffer.clone();
        let (x, y) = bench.find("1️⃣").unwrap();
        let cell = |x| terminal.screen().cell(y, x).unwrap().contents().trim().to_owned();
        assert_eq!((x..x + 7).map(cell).collect::<Vec<_>>(), ["1️⃣", "", "", "e", "n", "d", ""]);
        bench.viewer.scroll(1);
        bench.draw();
    }
}

#[test]
fn wrapping_loses_no_glyph_at_any_width() {
    let line = "a你好\u{202e}b界1️⃣e\u{301}".repeat(6);
    for width in 12..30 {
        let screen = Patch::of("a", "", format!("{line}\n")).open(width, 120).draw();
        let rows = screen.lines().skip(1).map(|row| row.split_once('+').unwrap().1);
        assert_eq!(rows.collect::<String>().replace(['↳', ' '], ""), text::visible(&line));
    }
}

#[test]
fn lines_wrap_between_words_until_wrapping_is_turned_off() {
    let mut bench = Patch::of("a.txt", "", "first second third fourth fifth\n").open(34, 8);
    bench.shows(&["+ first second third\n", "↳   + fourth fifth"]);
    bench.press(&[Move::ToggleWrap]);
    bench.shows(&["+ first second third fourt›"]);
    bench.press(&[Move::Right; 9]);
    bench.shows(&["+‹econd third fourth fifth"]);
}

#[test]
fn whitespace_changes_are_visible_and_labelled() {
    let mut bench = Patch::of("Makefile", "all:\n\tcc a.c\n", "all:\n    cc a.c\n").open(80, 8);
    bench.shows(&["- →   cc a.c", "+ ····cc a.c  ◂ tab → spaces"]);
    let mut bench = Patch::of("a.txt", "one\r\ntwo\r\n", "one\ntwo\r\n").open(80, 8);
    bench.shows(&["- one<CR>", "+ one  ◂ CRLF → LF", "  two↵", "a.txt  CRLF → LF"]);
    let mut bench = Patch::of("a.txt", "one\ntwo \na\tb\n", "one  \ntwo\na   b\n").open(80, 8);
    bench.shows(&["one··  ◂ trailing whitespace", "- two·", "two  ◂ trailing whitespace removed"]);
    bench.shows(&["a···b  ◂ tabs and spaces only"]);
    Patch::of("a.txt", "one\n", "one\ntwo\r\n").open(80, 8).shows(&["two↵  ◂ CRLF in an LF file"]);
}

#[test]
fn the_newline_marker_is_on_the_side_without_one() {
    for (old, new, side) in [("end", "end\n", "- end"), ("end\n", "end", "+ end")] {
        let mut bench = Patch::of("a.txt", old, new).open(100, 8);
        for _ in 0..2 {
            let ((x, y), marker) = (bench.find(side).unwrap(), bench.find("\\ No newline"));
            assert_eq!(marker, Some((x, y + 1)));
            assert_eq!(bench.press(&[Move::ToggleSideBySide]).matches("No newline").count(), 1);
        }
    }
}

#[test]
fn files_without_hunks_each_get_a_row() {
    let mut patch = Patch::default();
    patch.add("new.rs", Some(b"a\n"), Some(b"a\n")).renamed_from = Some("old.rs".to_owned());
    patch.add("logo.png", Some(b"\0a"), Some(&[0; 2048]));
    patch.add("run.sh", Some(b"b\n"), Some(b"b\n")).new.as_mut().unwrap().mode =
        FileMode::Executable;
    patch.add("link", None, Some(b"../target")).new.as_mut().unwrap().mode = FileMode::Symlink;
    patch.add("empty", Some(b""), None);
    patch.add("lost.rs", None, Some(b"c\n")).new.as_mut().unwrap().sha256 = "0".repeat(64);
    insta::assert_snapshot!(patch.open(80, 24).draw());
}

#[test]
fn hidden_characters_are_drawn_and_the_file_is_badged() {
    let new = b"// \xe2\x80\xaeevil\nlet a\xe2\x80\x8bb = \"\x1b[31m\xff\rx\";\na\xc2\xa0b\xef\xb8\x8f\n\xcc\x81\n";
    let mut bench = Patch::of("a\x1b[2J\n.js", "", new).open(100, 8);
    bench.shows(&["<U+202E>evil", "a<U+200B>b", "<U+001B>[31m<0xFF><U+000D>x", "+ <U+0301>"]);
    bench.shows(&["a<U+00A0>b<U+FE0F>", "a<U+001B>[2J<U+000A>.js"]);
    assert!(!bench.draw().contains(['\x1b', '\r', '\u{202e}']));
    Patch::of("a.js", "", "\u{200b}\n").open(80, 4).shows(&["invisible characters"]);
    assert!(!Patch::of("a.js", "", "é\t你好 ❤️\r\n").open(80, 4).draw().contains("invisible"));
}

#[test]
fn a_long_path_is_cut_in_the_header_and_whole_below_it() {
    let path = format!("first/{}last.rs", "folder/".repeat(9));
    Patch::of(&path, "a\n", "b\n").open(60, 8).shows(&["▾ …", "/last.rs", "first/folder"]);
}

#[test]
fn the_tail_of_a_long_line_is_reachable_and_later_colours_are_right() {
    for repeats in [600, 20_000] {
        let long = format!("const s = \"{}\"; TAIL(); /* open", "0123456789".repeat(repeats));
        let mut bench =
            Patch::of("a.js", "", format!("{long}\ninside */\nreturn 1;\n")).open(80, 8);
        assert!(bench.row(1).0.ends_with('›'));
        bench.until_coloured("inside", Role::Comment);
        bench.until_coloured("return", Role::Keyword);
        bench.press(&[Move::Down, Move::LineEnd]);
        bench.shows(&["TAIL()", "‹"]);
        bench.press(&[Move::LineStart, Move::ToggleWrap, Move::LineEnd]);
        bench.shows(&["↳", "return 1"]);
    }
}

#[test]
fn changed_words_are_marked_between_the_lines_that_are_alike() {
    let old = "total = price * count\n";
    let mut bench = Patch::of("a.txt", old, "log(started)\ntotal = price * amount\n").open(100, 8);
    assert_eq!(Some(bench.cell("count").bg), bench.theme.removed_word.bg);
    assert_eq!(Some(bench.cell("amount").bg), bench.theme.added_word.bg);
    assert_eq!(Some(bench.cell("price * amount").bg), bench.theme.added_line.bg);
    assert_eq!(Some(bench.cell("started").bg), bench.theme.added_line.bg);
    bench.press(&[Move::ToggleSideBySide]);
    assert_eq!(bench.find("count").unwrap().1, bench.find("amount").unwrap().1);
}

#[test]
fn without_colour_the_cursor_changed_words_and_matches_still_show() {
    let mut bench = Patch::of("a.txt", "let a = one;\n", "let a = two;\n").open(60, 8);
    bench.theme = theme("dark", Depth::None);
    bench.press(&[Move::Down]);
    assert!(bench.cell("1     ").modifier.contains(Modifier::REVERSED));
    assert_eq!(bench.find("▌"), Some((0, 1)));
    assert!(bench.cell("two").modifier.contains(Modifier::UNDERLINED));
    bench.viewer.search("let");
    bench.draw();
    assert!(bench.cell("let a = two").modifier.contains(Modifier::REVERSED));
}
