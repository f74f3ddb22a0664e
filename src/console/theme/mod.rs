//! Holds the console's styles, which are read from TOML files and fitted to the terminal's colours.

mod sheet;
#[cfg(test)]
mod tests;

use std::path::Path;

use itertools::Itertools;
use ratatui::style::Style;
use strum::VariantNames;

pub use sheet::Depth;
use sheet::Sheet;

/// What a piece of source code is, as far as its colour goes. These are the keys of `[syntax]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Comment,
    Keyword,
    Operator,
    String,
    Escape,
    Number,
    Constant,
    Function,
    Type,
    Parameter,
    Attribute,
    Heading,
}

macro_rules! theme {
    ($($table:ident { $($(#[$doc:meta])* $key:ident,)* })*) => {
        /// Paint `base` over the whole screen first: most other styles set no background.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Theme {
            $($($(#[$doc])* pub $key: Style,)*)*
            syntax: [Style; Role::VARIANTS.len()],
        }

        /// Each table of styles in a theme file, with its keys.
        const TABLES: &[(&str, &[&str])] =
            &[$((stringify!($table), &[$(stringify!($key),)*]),)* ("syntax", Role::VARIANTS)];

        impl Theme {
            fn from_sheet(sheet: &Sheet, depth: Depth) -> Self {
                Self {
                    $($($key: sheet.style(stringify!($table), stringify!($key), depth),)*)*
                    syntax: std::array::from_fn(|at| sheet.style("syntax", Role::VARIANTS[at], depth)),
                }
            }
        }
    };
}

theme! {
    console {
        base,
        text,
        muted,
        accent,
        border,
        border_focused,
        title,
        selection,
        /// The header and the footer.
        bar,
        /// A key in the footer.
        key,
        dialog,
        good,
        warning,
        bad,
        info,
        badge_good,
        badge_warning,
        badge_bad,
        badge_info,
        badge_muted,
        /// The `+` sign, and counts of added lines.
        added,
        removed,
    }
    diff {
        /// If this sets a text colour, added lines take no syntax colours.
        added_line,
        added_word,
        added_number,
        removed_line,
        removed_word,
        removed_number,
        line_number,
        cursor_line,
        file_header,
        hunk_header,
        whitespace,
        /// Control, invisible and undecodable characters.
        hidden,
        found,
        found_current,
        /// Findings and comments between the lines.
        note,
    }
}

impl Theme {
    /// Loads `NAME.toml` from `user_dir`, or else the built-in theme of that name.
    pub fn load(name: &str, user_dir: &Path, depth: Depth) -> Result<Self, String> {
        let sheet = Sheet::load(name, user_dir)?;
        let sheet = match depth {
            Depth::None => Sheet::built_in("no-colour")?,
            Depth::Ansi16 if !sheet.fits_16_colours() => {
                Sheet::built_in("terminal")?.recoloured_by(&sheet)
            }
            _ => sheet,
        };
        Ok(Self::from_sheet(&sheet, depth))
    }

    /// The built-in themes, then the user's own.
    pub fn names(user_dir: &Path) -> Vec<String> {
        let files = user_dir.read_dir().into_iter().flatten().flatten();
        let own = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
        sheet::built_in_names().map(str::to_owned).chain(own.sorted()).unique().collect()
    }

    pub fn syntax(&self, role: Role) -> Style {
        self.syntax[role as usize]
    }
}
