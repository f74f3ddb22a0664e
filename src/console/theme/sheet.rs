//! Reads a theme file and those that it extends, and fits their colours to a terminal that has
//! fewer.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use ratatui::style::{Color, Modifier, Style};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{TABLES, Theme};
use crate::util::text::words::did_you_mean;
use crate::util::text::{read_text, visible};

const BUILT_IN: [(&str, &str); 6] = [
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
    ("colour-blind", include_str!("../../../themes/colour-blind.toml")),
    ("terminal", include_str!("../../../themes/terminal.toml")),
    ("no-colour", include_str!("../../../themes/no-colour.toml")),
];

const ATTRIBUTES: [(&str, Modifier); 6] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underline", Modifier::UNDERLINED),
    ("reverse", Modifier::REVERSED),
    ("strike", Modifier::CROSSED_OUT),
];

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}

/// A style whose colours are still words, so that a later palette can change their meaning.
#[derive(Default)]
struct Rule {
    text: Option<String>,
    background: Option<String>,
    attributes: Modifier,
}

/// Where in a file it went wrong, and how.
type Fault = (Range<usize>, String);

#[derive(Default)]
pub struct Sheet {
    palette: HashMap<String, Shades>,
    rules: HashMap<(&'static str, &'static str), Rule>,
}

impl Sheet {
    pub fn load(name: &str, user_dir: &Path) -> Result<Self, String> {
        let path = user_dir.join(format!("{name}.toml"));
        if path.symlink_metadata().is_ok() {
            // A file named after a built-in theme adjusts that theme.
            let parent = built_in_names().find(|known| *known == name).unwrap_or("dark");
            return Self::read(
                &path.display().to_string(),
                &read_text(&path).map_err(crate::util::message)?,
                Some(parent),
            );
        }
        if built_in_names().any(|known| known == name) {
            return Self::built_in(name);
        }
        let names = Theme::names(user_dir);
        Err(unknown("theme", name, &names.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    pub fn built_in(name: &str) -> Result<Self, String> {
        match BUILT_IN.iter().find(|(known, _)| *known == name) {
            Some((_, source)) => Self::read(&format!("themes/{name}.toml"), source, None),
            None => Err(unknown("built-in theme", name, &built_in_names().collect::<Vec<_>>())),
        }
    }

    fn read(file: &str, source: &str, parent: Option<&str>) -> Result<Self, String> {
        Self::parse(source, parent).map_err(|(span, cause)| {
            let line = source.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
            visible(&format!("{file}:{line}: {cause}")).into_owned()
        })
    }

    fn parse(source: &str, parent: Option<&str>) -> Result<Self, Fault> {
        let root = DeTable::parse(source)
            .map_err(|error| (error.span().unwrap_or_default(), error.message().to_owned()))?
            .into_inner();
        let mut sheet = match (root.get("extends"), parent) {
            (Some(name), _) => Self::built_in(string(name)?).map_err(|why| (name.span(), why))?,
            (None, Some(name)) => Self::built_in(name).map_err(|why| (0..0, why))?,
            (None, None) => Self::default(),
        };
        let inherited: Vec<String> = sheet.palette.keys().cloned().sorted().collect();
        let palette = root.get("palette").map(table).transpose()?;
        for (name, value) in palette.into_iter().flatten() {
            sheet.palette.insert(name.get_ref().to_string(), shades(value)?);
        }
        let mut top = vec!["extends", "palette"];
        top.extend(TABLES.iter().map(|(name, _)| *name));
        for (name, value) in &root {
            match TABLES.iter().find(|(known, _)| *known == name.get_ref().as_ref()) {
                Some((known, keys)) => sheet.add_rules(known, keys, table(value)?)?,
                None if top.contains(&name.get_ref().as_ref()) => {}
                None => return Err((name.span(), unknown_key(name.get_ref(), &top))),
            }
        }
        // A new colour that no style uses is most likely a misspelling of an inherited one.
        let idle = palette.into_iter().flatten().map(|(name, _)| name).find(|name| {
            let name = name.get_ref();
            !inherited.iter().chain(sheet.colours_used()).any(|known| known == name)
        });
        match idle {
            Some(name) => Err((name.span(), unused_colour(name.get_ref(), &inherited))),
            None => Ok(sheet),
        }
    }

    fn colours_used(&self) -> impl Iterator<Item = &String> {
        self.rules.values().flat_map(|rule| rule.text.iter().chain(&rule.background))
    }

    fn add_rules(
        &mut self,
        table: &'static str,
        keys: &[&'static str],
        rules: &DeTable<'_>,
    ) -> Result<(), Fault> {
        for (name, value) in rules {
            let key = keys.iter().find(|key| **key == name.get_ref().as_ref());
            let key = key.ok_or_else(|| (name.span(), unknown_key(name.get_ref(), keys)))?;
            let rule = self.rule(string(value)?).map_err(|why| (value.span(), why))?;
            self.rules.insert((table, key), rule);
        }
        Ok(())
    }

    /// Parses a style such as `bold red on panel`.
    fn rule(&self, style: &str) -> Result<Rule, String> {
        let mut rule = Rule::default();
        let mut words = style.split_whitespace();
        while let Some(word) = words.next() {
            if let Some((_, attribute)) = ATTRIBUTES.iter().find(|(name, _)| *name == word) {
                rule.attributes |= *attribute;
                continue;
            }
            let (slot, word) = match word {
                "on" => (&mut rule.background, words.next().ok_or("`on` needs a colour after it")?),
                _ => (&mut rule.text, word),
            };
            if self.colour(word).is_none() {
                let mut known: Vec<&str> =
                    self.palette.keys().map(String::as_str).sorted().collect();
                known.extend(ATTRIBUTES.map(|(name, _)| name));
                return Err(not_a_colour(word, known));
            }
            if let Some(first) = slot.replace(word.to_owned()) {
                return Err(format!("two colours; for a background, write `{first} on {word}`"));
            }
        }
        Ok(rule)
    }

    fn colour(&self, word: &str) -> Option<Shades> {
        let literal = || parse_colour(word).map(|colour| Shades::default().with(colour));
        self.palette.get(word).copied().or_else(literal)
    }

    pub fn style(&self, table: &'static str, key: &'static str, depth: Depth) -> Style {
        let Some(rule) = self.rules.get(&(table, key)) else { return Style::new() };
        let colour = |word: &Option<String>| self.colour(word.as_deref()?)?.at(depth);
        Style { fg: colour(&rule.text), bg: colour(&rule.background), ..Style::new() }
            .add_modifier(rule.attributes)
    }

    pub fn fits_16_colours(&self) -> bool {
        self.colours_used()
            .all(|word| self.colour(word).is_some_and(|shades| shades.named.is_some()))
    }

    /// Takes over those colours of `other`'s palette that name one of the terminal's 16.
    pub fn recoloured_by(mut self, other: &Self) -> Self {
        let named = other.palette.iter().filter(|(_, shades)| shades.named.is_some());
        self.palette.extend(named.map(|(name, shades)| (name.clone(), *shades)));
        self
    }
}

fn string<'a>(value: &'a Spanned<DeValue<'_>>) -> Result<&'a str, Fault> {
    value.get_ref().as_str().ok_or_else(|| mistyped(value, "text in quotes"))
}

fn table<'a, 'i>(value: &'a Spanned<DeValue<'i>>) -> Result<&'a DeTable<'i>, Fault> {
    value.get_ref().as_table().ok_or_else(|| mistyped(value, "a table"))
}

fn mistyped(value: &Spanned<DeValue<'_>>, expected: &str) -> Fault {
    (value.span(), format!("expected {expected}, found {}", value.get_ref().type_str()))
}

/// A palette entry: one colour, or a list of its forms.
fn shades(value: &Spanned<DeValue<'_>>) -> Result<Shades, Fault> {
    let forms = value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list);
    if forms.is_empty() {
        return Err((value.span(), "the list needs at least one colour".to_owned()));
    }
    forms.iter().try_fold(Shades::default(), |shades, form| {
        let word = match form.get_ref().as_integer() {
            Some(number) => number.to_string(),
            None => string(form)?.to_owned(),
        };
        let colour = parse_colour(&word).ok_or_else(|| (form.span(), not_a_colour(&word, vec![])));
        Ok(shades.with(colour?))
    })
}

fn not_a_colour(word: &str, mut known: Vec<&str>) -> String {
    known.extend(NAMED.map(|(name, _)| name));
    let hint = did_you_mean(word, known);
    format!("`{word}` is not a colour: use #rrggbb, a number from 0 to 255, or a name.{hint}")
}

fn unused_colour(name: &str, inherited: &[String]) -> String {
    let mut hint = did_you_mean(name, inherited.iter().map(String::as_str));
    if hint.is_empty() {
        hint = " Use it in one, or remove it.".to_owned();
    }
    format!("no style uses the colour `{name}`.{hint}")
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    match TABLES.iter().find(|(_, keys)| keys.contains(&key)) {
        Some((table, _)) => format!("`{key}` belongs under [{table}]"),
        None => unknown("key", key, known),
    }
}

fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    let mut hint = did_you_mean(name, known.iter().copied());
    if hint.is_empty() {
        hint = format!(" Choose from: {}.", known.join(", "));
    }
    visible(&format!("there is no {what} `{name}`.{hint}")).into_owned()
}

/// How many colours a terminal shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    None,
    Ansi16,
    Ansi256,
    True,
}

impl Depth {
    /// Reads `NO_COLOR`, `COLORTERM` and `TERM` through `var`.
    pub fn detect(var: &dyn Fn(&str) -> Option<String>) -> Self {
        let [no_color, colorterm, term] = ["NO_COLOR", "COLORTERM", "TERM"]
            .map(|name| var(name).unwrap_or_default().to_ascii_lowercase());
        let term_has = |words: &[&str]| words.iter().any(|word| term.contains(word));
        if !no_color.is_empty() || matches!(term.as_str(), "dumb" | "vt100" | "vt102" | "vt220") {
            Self::None
        } else if matches!(colorterm.as_str(), "truecolor" | "24bit")
            || term_has(&[
                "direct",
                "truecolor",
                "kitty",
                "ghostty",
                "alacritty",
                "wezterm",
                "foot",
            ])
        {
            Self::True
        } else if term_has(&["256"]) {
            Self::Ansi256
        } else {
            Self::Ansi16
        }
    }
}

pub const NAMED: [(&str, Color); 17] = [
    ("default", Color::Reset),
    ("black", Color::Black),
    ("red", Color::Red),
    ("green", Color::Green),
    ("yellow", Color::Yellow),
    ("blue", Color::Blue),
    ("magenta", Color::Magenta),
    ("cyan", Color::Cyan),
    ("white", Color::Gray),
    ("bright-black", Color::DarkGray),
    ("bright-red", Color::LightRed),
    ("bright-green", Color::LightGreen),
    ("bright-yellow", Color::LightYellow),
    ("bright-blue", Color::LightBlue),
    ("bright-magenta", Color::LightMagenta),
    ("bright-cyan", Color::LightCyan),
    ("bright-white", Color::White),
];

/// `#rrggbb`, a number from 0 to 255, or one of [`NAMED`].
pub fn parse_colour(word: &str) -> Option<Color> {
    if let Some(hex) = word.strip_prefix('#') {
        let valid = hex.len() == 6 && hex.bytes().all(|digit| digit.is_ascii_hexdigit());
        return u32::from_str_radix(hex, 16).ok().filter(|_| valid).map(Color::from_u32);
    }
    let named = NAMED.iter().find(|(name, _)| *name == word).map(|(_, colour)| *colour);
    named.or_else(|| word.parse().ok().map(Color::Indexed))
}

/// One colour, as it was written for terminals of each depth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shades {
    rgb: Option<Color>,
    indexed: Option<Color>,
    pub named: Option<Color>,
}

impl Shades {
    pub fn with(mut self, colour: Color) -> Self {
        match colour {
            Color::Rgb(..) => self.rgb = Some(colour),
            Color::Indexed(_) => self.indexed = Some(colour),
            _ => self.named = Some(colour),
        }
        self
    }

    pub fn at(self, depth: Depth) -> Option<Color> {
        match depth {
            Depth::None => None,
            Depth::Ansi16 => self.named,
            Depth::Ansi256 => self.indexed.or_else(|| self.rgb.map(nearest_indexed)).or(self.named),
            Depth::True => self.rgb.or(self.indexed).or(self.named),
        }
    }
}

/// The red, green and blue of an entry from 16 up in xterm's table. Users redefine the first 16.
pub fn indexed_rgb(index: u8) -> [u8; 3] {
    match index.saturating_sub(16) {
        grey @ 216.. => [8 + 10 * (grey - 216); 3],
        cube => [cube / 36, cube / 6 % 6, cube % 6].map(|n| if n == 0 { 0 } else { 55 + 40 * n }),
    }
}

fn nearest_indexed(colour: Color) -> Color {
    let Color::Rgb(red, green, blue) = colour else { return colour };
    let distance = |index: &u8| {
        let [r, g, b] = indexed_rgb(*index);
        let square = |a: u8, b: u8| u32::from(a.abs_diff(b)).pow(2);
        3 * square(r, red) + 4 * square(g, green) + 2 * square(b, blue)
    };
    (16..=255).min_by_key(distance).map_or(colour, Color::Indexed)
}
