//! Loads the theme and the key bindings, which are checked before the console opens.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::keys::Keymap;
use super::theme::{Depth, Theme};

pub struct Appearance {
    pub(super) theme: Theme,
    pub(super) keys: Keymap,
    theme_dir: PathBuf,
    depth: Depth,
    /// Nothing has chosen a theme yet, so the terminal's background may.
    automatic: bool,
}

impl Appearance {
    /// `keys` maps the name of an action to the keys that replace its default ones.
    pub fn new(
        theme: Option<&str>,
        theme_dir: &Path,
        keys: &BTreeMap<String, Vec<String>>,
        env: &BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let depth = Depth::detect(&|name| env.get(name).cloned());
        let hinted = env.get("COLORFGBG").and_then(|colours| theme_for(colours));
        let name = theme.filter(|name| *name != "auto").or(hinted);
        Ok(Self {
            theme: Theme::load(name.unwrap_or("dark"), theme_dir, depth)?,
            keys: Keymap::new(keys)?,
            theme_dir: theme_dir.to_owned(),
            depth,
            automatic: name.is_none() && matches!(depth, Depth::Ansi256 | Depth::True),
        })
    }

    pub(super) fn wants_background(&self) -> bool {
        self.automatic
    }

    pub(super) fn background_is(&mut self, light: bool) {
        if self.automatic && light {
            // The dark theme paints its own background, so it will do if this one is broken.
            _ = self.choose("light");
        }
    }

    pub(super) fn choose(&mut self, name: &str) -> Result<(), String> {
        self.theme = Theme::load(name, &self.theme_dir, self.depth)?;
        self.automatic = false;
        Ok(())
    }

    pub(super) fn theme_names(&self) -> Vec<String> {
        Theme::names(&self.theme_dir)
    }
}

/// `COLORFGBG` ends in the background's number among the 16 colours.
fn theme_for(colours: &str) -> Option<&'static str> {
    match colours.rsplit(';').next()?.parse::<u8>().ok()? {
        0..=6 | 8 => Some("dark"),
        7 | 9..=15 => Some("light"),
        _ => None,
    }
}
