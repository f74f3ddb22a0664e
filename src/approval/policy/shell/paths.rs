//! Classifies a path by its spelling alone. The file system is never consulted.

use super::line::{FETCHED, SECRET, UNKNOWN};
use super::rules::{listed, wildcard};

const MAX_PATH: usize = 4096;

/// `path` as seen from `folder`, without `.` and `..` parts. It starts with `.` in the project,
/// `..` beside it, `~` at home, `/` elsewhere, and `UNKNOWN` where the start is computed.
pub fn resolve(folder: &str, path: &str) -> String {
    let rooted = path.starts_with(['/', '~', UNKNOWN, FETCHED, SECRET]);
    let whole = if rooted { path.into() } else { format!("{folder}/{path}") };
    let mut names = whole.split('/');
    let mut root = match names.next().unwrap_or("") {
        home if home.starts_with('~') => "~",
        root @ ("" | "." | "..") => root,
        _ => "\u{1}",
    };
    let mut parts = Vec::new();
    for name in names.filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." {
            parts.push(name);
        } else if parts.pop().is_none() {
            match root {
                "." => root = "..",
                "~" => (root, parts) = ("", vec!["home"]),
                _ => {}
            }
        }
    }
    let (root, parts) = match (root, parts.as_slice()) {
        _ if whole.len() > MAX_PATH => return UNKNOWN.into(),
        ("", []) => return "/".into(),
        ("", ["home" | "Users", _, rest @ ..] | ["root", rest @ ..]) => ("~", rest),
        ("", ["private", rest @ ..]) if !rest.is_empty() => ("", rest),
        other => other,
    };
    parts.iter().fold(root.into(), |path: String, part| path + "/" + part)
}

pub fn in_project(path: &str) -> bool {
    path == "." || path.starts_with("./")
}

pub fn is_temporary(path: &str) -> bool {
    listed("temporary-paths", path)
}

/// Whether the path is, or is everything in, the root, the home folder or a system folder.
pub fn is_vital(path: &str) -> bool {
    let folder = path.trim_end_matches("/.*").trim_end_matches("/*");
    folder.is_empty() || listed("vital-folders", folder)
}

pub fn is_secret(path: &str) -> bool {
    // A glob such as `~/.a*/cred*` names no secret, yet reaches one.
    let reaches = |secret: &&str| {
        let (glob, depth) = (path.replace('?', "*"), |path: &str| path.split('/').count());
        depth(path) == depth(secret)
            && glob.split('/').zip(secret.split('/')).all(|(glob, name)| {
                wildcard(glob, name) && (glob.starts_with('.') || !name.starts_with('.'))
            })
    };
    let usual = ["./.env", "~/.ssh/id_rsa", "~/.aws/credentials", "~/.netrc", "/etc/shadow"];
    listed("secret-paths", path) && !listed("public-paths", path) || usual.iter().any(reaches)
}
