use ratatui::style::{Color, Modifier};

use super::*;

fn built_in(name: &str, depth: Depth) -> Theme {
    Theme::load(name, Path::new("/nonexistent"), depth).unwrap()
}

fn own(source: impl AsRef<[u8]>, depth: Depth) -> Result<Theme, String> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("mine.toml"), source).unwrap();
    assert_eq!(Theme::names(dir.path()).last().unwrap(), "mine");
    Theme::load("mine", dir.path(), depth)
}

fn linear(colour: Option<Color>) -> [f64; 3] {
    let rgb = match colour {
        Some(Color::Rgb(r, g, b)) => [r, g, b],
        Some(Color::Indexed(index @ 16..)) => sheet::indexed_rgb(index),
        other => panic!("{other:?} depends on the terminal's own colours"),
    };
    rgb.map(|channel| match f64::from(channel) / 255.0 {
        low @ ..=0.04045 => low / 12.92,
        high => ((high + 0.055) / 1.055).powf(2.4),
    })
}

/// The WCAG 2 contrast ratio of a style's text against its background.
fn contrast(style: Style) -> f64 {
    let [text, ground] = [style.fg, style.bg]
        .map(linear)
        .map(|[r, g, b]| 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05);
    (text / ground).max(ground / text)
}

#[test]
fn text_has_contrast_whatever_the_terminals_background() {
    let mut weak = Vec::new();
    for name in ["dark", "light", "high-contrast", "colour-blind"] {
        for depth in [Depth::True, Depth::Ansi256] {
            let t = built_in(name, depth);
            let (text, faint) = if name == "high-contrast" { (7.0, 4.5) } else { (4.5, 3.0) };
            let mut check = |grounds: &[Style], inks: &[Style], least: f64| {
                for (ground, styled) in
                    grounds.iter().flat_map(|g| inks.iter().map(move |i| (g, i)))
                {
                    let style = t.base.patch(*ground).patch(*styled);
                    if contrast(style) < least {
                        weak.push(format!("{name}: {:.2} {style:?}", contrast(style)));
                    }
                }
            };
            let inks = [t.text, t.muted, t.accent, t.key, t.good, t.warning, t.bad, t.info];
            let lines = [t.base, t.added_line, t.removed_line, t.cursor_line];
            check(&[t.base, t.bar, t.dialog, t.note, t.file_header], &inks, text);
            check(&[t.selection], &inks, faint);
            check(&lines, &t.syntax, text);
            check(&lines, &[t.added, t.removed, t.added_word, t.removed_word], text);
            check(&[t.base], &[t.selection, t.hidden, t.found, t.found_current], text);
            let badges = [t.badge_good, t.badge_warning, t.badge_bad, t.badge_info, t.badge_muted];
            check(&[t.base], &badges, text);
            check(&[t.base], &[t.added_number, t.removed_number], text);
            check(&[t.base], &[t.line_number, t.whitespace], faint);
        }
    }
    assert!(weak.is_empty(), "{}", weak.join("\n"));
}

#[test]
fn colour_blind_good_and_bad_differ_on_the_blue_yellow_axis() {
    for depth in [Depth::True, Depth::Ansi256] {
        let theme = built_in("colour-blind", depth);
        let blueness = |style: Style| {
            let [r, g, b] = linear(style.fg);
            b - (r + g) / 2.0
        };
        assert!(blueness(theme.added) > 0.5 && blueness(theme.removed) < -0.5);
    }
    assert_eq!(built_in("colour-blind", Depth::Ansi16).added.fg, Some(Color::LightBlue));
}

#[test]
fn with_16_colours_or_none_the_terminals_background_stays() {
    for name in sheet::built_in_names() {
        let theme = built_in(name, Depth::Ansi16);
        assert_eq!(theme.base.bg, Some(Color::Reset));
        assert!(!format!("{theme:?}").contains("Rgb") && !format!("{theme:?}").contains("Indexed"));
        let theme = built_in(name, Depth::None);
        for mark in [theme.selection, theme.added_word, theme.hidden, theme.found, theme.badge_bad]
        {
            assert_eq!((mark.fg, mark.bg), (None, None));
            assert!(mark.add_modifier.intersects(Modifier::REVERSED | Modifier::UNDERLINED));
        }
    }
}

#[test]
fn a_users_palette_recolours_the_theme_that_it_extends() {
    let source = "\u{feff}extends = 'light'\r\n[palette]\r\naccent = '#ff0000'\r\n";
    let theme = own(source, Depth::True).unwrap();
    assert_eq!(theme.border_focused.fg, Some(Color::Rgb(255, 0, 0)));
    assert_eq!(theme.base, built_in("light", Depth::True).base);
    assert_eq!(own(source, Depth::Ansi256).unwrap().accent.fg, Some(Color::Indexed(196)));
    let theme = own("extends = 'terminal'\nsyntax.type = 'bold blue on black'", Depth::Ansi16);
    assert_eq!(theme.unwrap().syntax(Role::Type), Style::new().bold().blue().on_black());
}

#[test]
fn errors_give_the_file_the_line_and_the_fix() {
    for (source, expected) in [
        ("[console]\nacent = 'red'", ":2: there is no key `acent`. Did you mean `accent`?"),
        ("\n[sintax]", ":2: there is no key `sintax`. Did you mean `syntax`?"),
        ("[diff]\nkeyword = 'red'", ":2: `keyword` belongs under [syntax]"),
        ("extends = 'ligth'", ":1: there is no built-in theme `ligth`. Did you mean `light`?"),
        ("[diff]\n\nnote = 'bold gren'", "Did you mean `green`?"),
        ("[diff]\nnote = 'red blue'", "write `red on blue`"),
        ("[diff]\nnote = 'red on'", ":2: `on` needs a colour"),
        ("[diff]\nnote = 3", ":2: expected text in quotes, found integer"),
        ("[palette]\nx = ['#12345é']", ":2: `#12345é` is not a colour"),
        ("[palette]\nx = 256", ":2: `256` is not a colour"),
        ("[palette]\nacent = 1", ":2: no style uses the colour `acent`. Did you mean `accent`?"),
        (
            "[palette]\nmine = 1\nspare = 2\n[diff]\nnote = 'on mine'",
            ":3: no style uses the colour `spare`. Use it",
        ),
        ("\n\n[diff", ":3: "),
    ] {
        let error = own(source, Depth::None).unwrap_err();
        assert!(error.contains("mine.toml:") && error.contains(expected), "{error}");
    }
    let error = Theme::load("color-blind", Path::new("/nonexistent"), Depth::True).unwrap_err();
    assert!(error.ends_with("Did you mean `colour-blind`?"), "{error}");
}

#[test]
fn depth_follows_the_environment() {
    for (no_color, colorterm, term, expected) in [
        ("1", "truecolor", "xterm-256color", Depth::None),
        ("", "truecolor", "xterm", Depth::True),
        ("", "", "xterm-kitty", Depth::True),
        ("", "", "tmux-256color", Depth::Ansi256),
        ("", "", "linux", Depth::Ansi16),
        ("", "", "dumb", Depth::None),
    ] {
        let vars = [("NO_COLOR", no_color), ("COLORTERM", colorterm), ("TERM", term)];
        let var = |name: &str| vars.iter().find(|var| var.0 == name).map(|var| var.1.to_owned());
        assert_eq!(Depth::detect(&var), expected, "{vars:?}");
    }
}
