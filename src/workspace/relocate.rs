//! A copy at another path would test the original's code, through editable installs, script
//! headers and absolute links. This points them at the copy.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use super::{Stage, Tree, Workspace};
use crate::sandbox::Env;
use crate::text;

impl Workspace {
    /// Keeps a command and its environment from leading out of a copy, back to the original.
    pub fn point_at(&self, stage: &Stage, tree: &Tree, argv: &mut [String], env: &mut Env) {
        if stage.root == self.root {
            return;
        }
        let (from, to) = (text::path_to_text(&self.root), text::path_to_text(&stage.root));
        argv.iter_mut()
            .chain(env.values_mut())
            .for_each(|value| *value = repoint(value, &from, &to));
        env.insert("TMPDIR".to_owned(), text::path_to_text(&stage.exchange));
        env.insert("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned());
        // An editable install in an environment outside the repository cannot be rewritten.
        if tree.is_folder("src")
            && ["pyproject.toml", "setup.py"].iter().any(|it| tree.size(it).is_some())
        {
            let rest = env.get("PYTHONPATH").map(|rest| format!(":{rest}")).unwrap_or_default();
            env.insert("PYTHONPATH".to_owned(), format!("{to}/src{rest}"));
        }
    }
}

/// `files` are paths in the copy.
pub(super) fn point_at_copy(original: &Path, copy: &Path, files: &[String]) -> io::Result<()> {
    let (from, to) = (text::path_to_text(original), text::path_to_text(copy));
    for file in files {
        let place = copy.join(text::text_to_path(file));
        if let Ok(target) = fs::read_link(&place) {
            if let Ok(inside) = target.strip_prefix(original) {
                fs::remove_file(&place)?;
                symlink(copy.join(inside), &place)?;
            }
        } else if may_name_the_repository(file, &place)
            && let Ok(content) = fs::read_to_string(&place)
            && content.contains(&from)
        {
            let permissions = place.metadata()?.permissions();
            fs::remove_file(&place)?;
            fs::write(&place, repoint(&content, &from, &to))?;
            fs::set_permissions(&place, permissions)?;
        }
    }
    Ok(())
}

fn may_name_the_repository(file: &str, place: &Path) -> bool {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
    let in_environment =
        || place.ancestors().nth(2).is_some_and(|dir| dir.join("pyvenv.cfg").exists());
    let editable =
        name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("_editable_");
    (folder.ends_with("site-packages") && editable)
        || folder.ends_with("node_modules/.bin")
        || (folder.ends_with("/bin") && in_environment())
}

/// Replaces the path `from` with `to`, but not where it only starts a longer name.
fn repoint(content: &str, from: &str, to: &str) -> String {
    let mut parts = content.split(from);
    let mut moved = parts.next().unwrap_or_default().to_owned();
    for after in parts {
        let in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let whole = !after.starts_with(in_name) && !moved.ends_with(in_name);
        moved += if whole { to } else { from };
        moved += after;
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_replaced() {
        let moved = repoint("/w/app:/w/app/src:/w/app2:/x/w/app", "/w/app", "/c");
        assert_eq!(moved, "/c:/c/src:/w/app2:/x/w/app");
    }
}
