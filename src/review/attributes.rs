//! Gives a new file the owner, permissions and attributes of the file that it replaces.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::XattrFlags;

use crate::change::workspace;
use crate::protocol::{Content, FileMode};

/// Writes a new file, with what it can take over from `like`. It is on disk when this returns.
pub(super) fn write_like(path: &Path, content: &Content, like: Option<&Path>) -> io::Result<()> {
    workspace::write_file(path, content)?;
    if content.mode == FileMode::Symlink {
        return Ok(());
    }
    let file = File::open(path)?;
    if let Some(like) = like
        && let Some(old) = fs::symlink_metadata(like).ok().filter(fs::Metadata::is_file)
    {
        // Only root may give a file away, and not every file system has attributes.
        _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
        _ = copy_attributes(like, path);
        let bits = match (FileMode::from_bits(old.mode()) == Some(content.mode), content.mode) {
            (true, _) => old.mode(),
            (false, FileMode::Executable) => old.mode() | (old.mode() & 0o444) >> 2,
            (false, _) => old.mode() & !0o111,
        };
        file.set_permissions(Permissions::from_mode(bits & 0o7777))?;
    }
    file.sync_data()
}

fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    let (mut names, mut value) = (vec![0_u8; 1 << 16], vec![0_u8; 1 << 16]);
    let length = rustix::fs::listxattr(from, &mut names[..])?;
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let length = rustix::fs::getxattr(from, name, &mut value[..])?;
        _ = rustix::fs::setxattr(to, name, &value[..length], XattrFlags::empty());
    }
    Ok(())
}
