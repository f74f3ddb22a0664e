//! The sandbox tiers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How project code is contained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Namespaces,
    Landlock,
    Seatbelt,
    #[default]
    None,
}

impl Tier {
    /// The best first.
    pub const ALL: &[Self] = &[Self::Namespaces, Self::Landlock, Self::Seatbelt, Self::None];

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        }
    }
}
