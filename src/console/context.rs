//! Holds what every screen may use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::commands::Vocabulary;
use super::sender::UiSender;
use super::{Appearance, Launcher};
use crate::approval::Queue;
use crate::dossier::Store;

pub struct AppContext {
    pub store: Store,
    pub data: PathBuf,
    pub folder: PathBuf,
    pub own_folders: Vec<PathBuf>,
    pub queue: Queue,
    pub who: String,
    pub appearance: Appearance,
    pub sender: UiSender,
    pub vocabulary: Vocabulary,
    pub launcher: Arc<dyn Launcher>,
    pub env: BTreeMap<String, String>,
}
