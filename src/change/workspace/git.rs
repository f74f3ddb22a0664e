//! Runs git to read a repository, with settings that keep it from writing or running anything.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, eyre};

use super::pull::PullRequest;
use super::scan::LARGEST_FILE;
use super::spill::SpillWriter;
use crate::protocol::Bytes;
use crate::util::{spawning, text};

/// Hooks and monitors are programs that the repository's config names. The rest keep a changed
/// file from looking unchanged, and git from writing.
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "diff.autoRefreshIndex=false",
    "gc.auto=0",
];

/// Set when Patch Desk runs from a hook, where they name the hook's repository and index.
const INHERITED: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

#[derive(Clone, Debug)]
pub(super) struct Git {
    pub root: PathBuf,
    /// Holds `HEAD` and the index.
    pub dir: PathBuf,
    /// Holds objects and refs, and differs from `dir` in a linked worktree.
    pub common: PathBuf,
    pub head: Option<String>,
    /// The full name of the branch that is checked out.
    pub branch: Option<String>,
    /// The pull request whose objects can be read beside the repository's own.
    pub pull: Option<PullRequest>,
    /// A time before `head` was read.
    pub opened: SystemTime,
    config: BTreeMap<String, String>,
}

impl Git {
    /// The roots of the main worktree and of each linked one that is still there.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let linked =
            std::fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let linked = linked.filter_map(|entry| {
            let named = std::fs::read_to_string(entry.path().join("gitdir")).ok()?;
            Some(entry.path().join(named.trim_end_matches('\n')))
        });
        let markers = linked.chain([self.common.clone()]).filter(|marker| marker.ends_with(".git"));
        markers.filter_map(|marker| marker.parent()?.canonicalize().ok()).collect()
    }

    /// The repository that `folder` is in, if any.
    pub fn discover(folder: &Path) -> Result<Option<Self>> {
        if !folder.ancestors().any(|above| above.join(".git").exists()) {
            return Ok(None);
        }
        let mut git = Self {
            root: folder.to_owned(),
            dir: PathBuf::new(),
            common: PathBuf::new(),
            head: None,
            branch: None,
            pull: None,
            opened: SystemTime::now(),
            config: BTreeMap::new(),
        };
        let places = ["--show-toplevel", "--git-dir", "--git-common-dir", "--revs-only", "HEAD"];
        let places = [&places[..], &["--symbolic-full-name", "HEAD"]].concat();
        let (found, config) = std::thread::scope(|scope| {
            let config = scope.spawn(|| git.run(&["config", "-z", "--list"]));
            (git.run(&[&["rev-parse"], &places[..]].concat()), config.join())
        });
        let found = match found {
            Err(error) if error.to_string().contains("not a git repository") => return Ok(None),
            found => text::bytes_to_text(&found?),
        };
        let mut lines = found.lines();
        let mut path = || {
            let path = folder.join(text::text_to_path(lines.next().unwrap_or_default()));
            path.canonicalize().wrap_err_with(|| format!("{}", path.display()))
        };
        (git.root, git.dir, git.common) = (path()?, path()?, path()?);
        git.head = lines.next().map(str::to_owned);
        git.branch = lines.next().filter(|name| name.starts_with("refs/")).map(str::to_owned);
        git.config = fields(&config.map_err(|_| eyre!("git config failed"))??)
            .map(|entry| match entry.split_once('\n') {
                Some((key, value)) => (key.to_owned(), value.to_owned()),
                None => (entry, "true".to_owned()),
            })
            .collect();
        Ok(Some(git))
    }

    pub fn version(&self) -> Option<String> {
        Some(self.line(&["version"]).ok()?.trim_start_matches("git version ").to_owned())
    }

    /// `key` in lower case.
    pub fn config(&self, key: &str) -> Option<&str> {
        self.config.get(key).map(String::as_str)
    }

    /// A setting that is on or off, however git lets that be spelled.
    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.config(key)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" | "" => Some(false),
            other => other.parse::<i64>().ok().map(|number| number != 0),
        }
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        finish(self.start(arguments)?, arguments)
    }

    /// The answer to a question that git gives by its exit code. No error is made of a no, since that
    /// takes 50 ms for a user who has set `RUST_BACKTRACE`.
    pub fn succeeds(&self, arguments: &[&str]) -> bool {
        let child = spawning::start(|| self.command(arguments).spawn());
        child.and_then(Child::wait_with_output).is_ok_and(|output| output.status.success())
    }

    /// As [`Self::run`], with `input` on git's standard input.
    pub fn feed(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut child = self.start(arguments)?;
        let mut stdin = child.stdin.take().ok_or_eyre("git has no standard input")?;
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            finish(child, arguments)
        })
    }

    /// The names of the filters that change a file when git stores it.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        let programs = self.config.iter().filter(|(_, program)| !program.is_empty());
        let keys = programs.filter_map(|(key, _)| key.strip_prefix("filter.")?.rsplit_once('.'));
        keys.filter(|(_, key)| matches!(*key, "clean" | "process")).map(|(name, _)| name)
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(text::bytes_to_text(self.run(arguments)?.trim_ascii()))
    }

    /// Whether the working tree's own rules ignore this untracked path.
    pub fn ignores(&self, path: &str) -> bool {
        self.succeeds(&["check-ignore", "--quiet", "--", &format!("./{path}")])
    }

    /// The blobs with these names, in order; `None` for one that is not there, or is too large.
    pub fn blobs(&self, names: &[&str], spill: &SpillWriter) -> Result<Vec<Option<Bytes>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let input = text::text_to_bytes(&(names.join("\n") + "\n"));
        let arguments = ["cat-file", "--batch", "--buffer"];
        let mut child = self.start(&arguments)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (mut stdin, stdout) = pipes.ok_or_eyre("git cat-file has no pipes")?;
        let (blobs, ended) = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(&input));
            let ended = scope.spawn(|| finish(child, &arguments));
            let mut output = BufReader::with_capacity(1 << 16, stdout);
            let blobs: io::Result<_> =
                names.iter().map(|_| next_blob(&mut output, spill)).collect();
            // Or git would wait for ever for a reader that gave up.
            drop(output);
            (blobs, ended.join())
        });
        ended.map_err(|_| eyre!("git cat-file failed"))??;
        blobs.wrap_err("git cat-file stopped short")
    }

    /// Whether this clone fetches objects only when they are needed.
    pub fn is_partial(&self) -> bool {
        self.config.keys().any(|key| key.ends_with(".promisor") || key == "extensions.partialclone")
    }

    pub fn start(&self, arguments: &[&str]) -> Result<Child> {
        spawning::start(|| self.command(arguments).spawn())
            .map_err(|error| eyre!("cannot run git ({error}); install it"))
    }

    /// Lets git read one more store of objects.
    pub fn lend(command: &mut Command, objects: &Path) {
        let path = text::path_to_text(objects);
        // A colon would part the path in two, unless it is quoted.
        let quoted = format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""));
        command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", text::text_to_path(&quoted));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        tracing::debug!(?arguments, "git starts");
        let mut command = Command::new("git");
        command.current_dir(&self.root).arg("--no-replace-objects");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // Filters, such as LFS, are programs too, and may be missing or write to `.git`.
        for key in self.config.keys().filter(|key| key.starts_with("filter.")) {
            let off = if key.ends_with(".required") { "false" } else { "" };
            command.arg("-c").arg(format!("{key}={off}"));
        }
        command.args(arguments.iter().map(|argument| text::text_to_path(argument)));
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")]);
        INHERITED.iter().for_each(|name| _ = command.env_remove(name));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.pull.iter().for_each(|pull| Self::lend(&mut command, pull.objects()));
        command
    }
}

pub(super) fn finish(child: Child, arguments: &[&str]) -> Result<Vec<u8>> {
    let output = child.wait_with_output().wrap_err("git")?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("git {} failed: {}", arguments[0], said.trim());
    }
    Ok(output.stdout)
}

/// One answer of `cat-file --batch`, read as it comes, so that the whole is never held twice.
fn next_blob(output: &mut impl BufRead, spill: &SpillWriter) -> io::Result<Option<Bytes>> {
    let mut bytes = Vec::new();
    if output.read_until(b'\n', &mut bytes)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut words = str::from_utf8(&bytes).unwrap_or_default().split_whitespace().rev();
    let Some(size) = words.next().and_then(|size| size.parse::<u64>().ok()) else {
        return Ok(None);
    };
    let is_blob = words.next() == Some("blob") && size <= LARGEST_FILE;
    bytes.clear();
    match is_blob {
        true => _ = output.take(size).read_to_end(&mut bytes)?,
        false => _ = io::copy(&mut output.take(size), &mut io::sink())?,
    }
    // The newline after it, which is missing if the blob was cut short.
    output.read_exact(&mut [0])?;
    Ok(is_blob.then(|| spill.keep(&bytes)))
}

/// The entries of output that `-z` separates.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = String> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty()).map(text::bytes_to_text)
}
