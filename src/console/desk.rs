//! What every screen may use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::commands::Vocabulary;
use super::post::Post;
use super::{Launcher, Look};
use crate::approval::Queue;
use crate::dossier::Store;

pub struct Desk {
    pub store: Store,
    pub data: PathBuf,
    pub queue: Queue,
    pub who: String,
    pub look: Look,
    pub post: Post,
    pub vocabulary: Vocabulary,
    pub launcher: Arc<dyn Launcher>,
    pub env: BTreeMap<String, String>,
}
