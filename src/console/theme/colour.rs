//! Parses colours, and fits them to a terminal that has fewer.

use ratatui::style::Color;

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
pub fn parse(word: &str) -> Option<Color> {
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
