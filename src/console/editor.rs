//! Opens a line of the patch in the user's editor.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::run::Run;
use super::viewer::Place;
use crate::protocol::Side;
use crate::util::text;

pub struct Editing {
    pub command: Command,
    /// Holds a read-only copy, when the working tree has another version of the file.
    pub copy: Option<TempDir>,
}

pub fn prepare(
    run: &Run,
    place: &Place,
    env: &BTreeMap<String, String>,
) -> Result<Editing, String> {
    let named = ["VISUAL", "EDITOR"].iter().filter_map(|name| env.get(*name));
    let editor = named.map(|name| name.trim()).find(|name| !name.is_empty()).unwrap_or("vi");
    let (path, copy) =
        file_to_open(run, place).map_err(|error| format!("No file to open: {error}"))?;
    // As in git, the variable is a shell command; the path stays an argument.
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("exec {editor} \"$@\"")).arg(editor);
    let program =
        shlex::split(editor).and_then(|words| words.into_iter().next()).unwrap_or_default();
    let line = place.line.unwrap_or(1);
    let mut located = path.clone().into_os_string();
    located.push(format!(":{line}"));
    match program.rsplit('/').next().unwrap_or_default() {
        "code" | "codium" | "cursor" => command.arg("--goto").arg(located),
        "subl" | "zed" | "hx" => command.arg(located),
        _ => command.arg(format!("+{line}")).arg(path),
    };
    Ok(Editing { command, copy })
}

fn file_to_open(run: &Run, place: &Place) -> std::io::Result<(PathBuf, Option<TempDir>)> {
    let sha256 = version(run, place).ok_or(std::io::ErrorKind::NotFound)?;
    let bytes = run.dossier.blob(sha256)?;
    let relative = text::text_to_path(&place.path);
    let in_tree = text::text_to_path(&run.state.setup.repo).join(&relative);
    if in_tree.is_absolute()
        && in_tree.is_file()
        && fs::read(&in_tree).is_ok_and(|on_disk| on_disk == bytes)
    {
        return Ok((in_tree, None));
    }
    let folder = tempfile::Builder::new().prefix("patch-desk-view-").tempdir()?;
    let path = folder.path().join(relative.file_name().ok_or(std::io::ErrorKind::InvalidFilename)?);
    fs::write(&path, bytes)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o400))?;
    Ok((path, Some(folder)))
}

/// The hash of the version of the file that `place` is in.
fn version<'a>(run: &'a Run, place: &Place) -> Option<&'a str> {
    let mut changed = run.state.patch.iter().flat_map(|patch| &patch.files);
    let Some(file) = changed.find(|file| file.path == place.path) else {
        if let Some(blob) = run.state.patch.as_ref()?.left_alone.get(&place.path) {
            return blob.as_ref().map(|blob| blob.sha256.as_str());
        }
        let cited = run.state.citations.iter().find(|cited| cited.citation.path == place.path)?;
        return cited.sha256.as_deref();
    };
    let new = file.new.as_ref().filter(|_| place.side == Side::New);
    new.or(file.old.as_ref()).map(|blob| blob.sha256.as_str())
}
