//! Holds what belongs to no one ecosystem, and the shell functions that every shim uses.

use super::{Ecosystem, Embedded, embed};

pub struct Common;

impl Ecosystem for Common {
    fn embedded(&self) -> Embedded {
        embed!["shim.sh"]
    }
}
