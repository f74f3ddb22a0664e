//! Names the kinds of sandbox.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How project code is contained.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Tier {
    // A run tries them in this order.
    Namespaces,
    Landlock,
    Seatbelt,
    #[default]
    None,
}

impl Tier {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
