//! Stores a JSON object with the number of its format, and refuses a format that is too new.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Versioned<T> {
    pub format: u32,
    #[serde(flatten)]
    pub item: T,
}

/// Reads an object whose format is at most `newest`. The format is read first, since a later
/// version may have shaped the rest differently.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], newest: u32) -> io::Result<T> {
    check(serde_json::from_slice::<Versioned<()>>(bytes)?.format, newest)?;
    Ok(serde_json::from_slice(bytes)?)
}

/// Fails with [`io::ErrorKind::Unsupported`] for a later format, whose meaning could be mistaken.
pub fn check(format: u32, newest: u32) -> io::Result<()> {
    if format <= newest {
        return Ok(());
    }
    let message = format!(
        "it has format {format}, and this Patch Desk reads up to {newest}; upgrade Patch Desk"
    );
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}
