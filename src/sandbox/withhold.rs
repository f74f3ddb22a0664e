//! Closing files and folders that lie inside something that the sandbox shows.

use std::path::PathBuf;

use super::{Mount, Sandbox};

impl Sandbox {
    /// Makes these real paths unreadable, even where they lie in `/usr` or in a mounted folder.
    pub fn withhold(&mut self, places: &[PathBuf]) {
        for place in places.iter().filter(|it| it.exists() && !it.starts_with(&self.repo)) {
            let around = self.mounts.iter().rfind(|mount| place.starts_with(mount.at()));
            if !matches!(around, Some(Mount::ReadOnly { .. } | Mount::Cache { .. })) {
                continue;
            }
            self.mounts.retain(|mount| !mount.at().starts_with(place));
            let at = place.clone();
            // Only a file can be mounted over a file.
            self.mounts.push(if self.mounts_views() && !place.is_dir() {
                Mount::ReadOnly { from: "/dev/null".into(), at }
            } else {
                Mount::Private { at }
            });
        }
    }
}
