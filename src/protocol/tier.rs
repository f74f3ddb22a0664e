//! The sandbox tiers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How project code is contained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Namespaces,
    #[default]
    None,
}

impl Tier {
    pub const ALL: &[Self] = &[Self::Namespaces, Self::None];

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::None => "none",
        }
    }
}
