//! Implements the agent's file tools, which work on its own version of the tree.
//!
//! The agent sees each file with its secrets masked, and what it writes back gets them again.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Instant;

use regex::bytes::{Regex, RegexBuilder};

use crate::approval::policy::{Facts, Policy};
use crate::change::classify::class_of_path;
use crate::change::diff;
use crate::change::workspace::{self, Entry, Tree};
use crate::config::{Classes, Settings};
use crate::protocol::{Class, Content, FileMode};
use crate::secret::{self, MASK};
use crate::util::text::{self, words};

/// How much one call returns. The reply says how to get more.
const MOST_BYTES: usize = 64 << 10;
const MOST_PATHS: usize = 500;
const MOST_MATCHES: usize = 100;
const LONGEST_LINE: usize = 2000;

/// The base with the agent's edits.
pub(super) struct Draft {
    pub tree: Tree,
    /// Files whose content the agent has seen or written.
    known: BTreeSet<String>,
    /// Whether it has read a file with a secret, so that a mask in its own text may stand for one.
    has_seen_mask: bool,
    largest_file: u64,
    classes: Classes,
    /// When each shell command since the last approved burst started.
    pub commands: Vec<Instant>,
}

impl Facts for Draft {
    fn is_linked(&self, path: &str) -> bool {
        self.tree.entry(path) == Entry::Symlink
    }

    fn exists(&self, path: &str) -> bool {
        !matches!(self.tree.entry(path), Entry::Missing | Entry::BelowFile)
    }

    fn is_ignored(&self, path: &str) -> bool {
        self.tree.entry(path) == Entry::Ignored
    }

    fn is_harness(&self, path: &str) -> bool {
        self.classes.of(path).unwrap_or_else(|| class_of_path(path)) == Class::Harness
    }

    fn recent_commands(&self) -> usize {
        self.commands.iter().rev().take_while(|started| started.elapsed().as_secs() < 60).count()
    }

    fn is_unread(&self, path: &str) -> bool {
        self.tree.entry(path) == Entry::File && !self.known.contains(path)
    }
}

impl Draft {
    pub fn new(tree: Tree, settings: &Settings) -> Self {
        let (largest_file, classes) = (settings.budgets.file_bytes, settings.classes.clone());
        Self {
            tree,
            known: BTreeSet::new(),
            has_seen_mask: false,
            largest_file,
            classes,
            commands: Vec::new(),
        }
    }

    pub fn list(&self, policy: &Policy, folder: &str) -> Result<String, String> {
        let paths = self.below(policy, folder)?;
        let depth = folder.len() + usize::from(!folder.is_empty());
        let shown = |path: &str| match path.get(depth..).and_then(|rest| rest.find('/')) {
            Some(end) if paths.len() > MOST_PATHS => path[..=depth + end].to_owned(),
            _ if self.is_linked(path) => format!("{path} (a symlink: do not open it)"),
            _ => path.to_owned(),
        };
        let mut lines: Vec<String> = paths.iter().map(|path| shown(path)).collect();
        lines.dedup();
        if paths.len() > MOST_PATHS {
            lines.truncate(MOST_PATHS);
            lines.push(format!("[{} files in all; list one folder, or search]", paths.len()));
        }
        Ok(lines.join("\n"))
    }

    pub fn search(&self, policy: &Policy, pattern: &str, folder: &str) -> Result<String, String> {
        let pattern = text_or_expression(pattern)?;
        let (mut found, mut count) = (String::new(), 0);
        for path in self.below(policy, folder)? {
            let Some(file) = self.file(path).ok().filter(|file| !diff::is_binary(&file.bytes))
            else {
                continue;
            };
            if !pattern.is_match(&file.bytes) {
                continue;
            }
            let file = masked(&file).unwrap_or(file);
            let (mut line, mut counted, mut shown_to) = (1, 0, 0);
            for at in pattern.find_iter(&file.bytes).map(|matched| matched.start()) {
                if at < shown_to || at == file.bytes.len() {
                    continue;
                }
                if count == MOST_MATCHES {
                    return Ok(found + "[more matches; narrow the pattern or the path]");
                }
                line += memchr::memchr_iter(b'\n', &file.bytes[counted..at]).count();
                let start = memchr::memrchr(b'\n', &file.bytes[..at]).map_or(0, |end| end + 1);
                shown_to = memchr::memchr(b'\n', &file.bytes[at..])
                    .map_or(file.bytes.len(), |end| at + end + 1);
                let shown =
                    text::one_line(&String::from_utf8_lossy(&file.bytes[start..shown_to]), 300);
                _ = writeln!(found, "{path}:{line}: {shown}");
                (count, counted) = (count + 1, at);
            }
        }
        Ok(if count == 0 { "No matches.".to_owned() } else { found })
    }

    pub fn read(
        &mut self,
        path: &str,
        start: Option<u32>,
        end: Option<u32>,
    ) -> Result<String, String> {
        let file = self.file(path)?;
        let file = masked(&file).inspect(|_| self.has_seen_mask = true).unwrap_or(file);
        let lines =
            diff::split_lines(file.bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&file.bytes));
        let first = start.map_or(1, |start| start.max(1) as usize);
        let last = end.map_or(lines.len(), |end| lines.len().min(end as usize));
        if first > last && !lines.is_empty() {
            return Err(format!(
                "`{path}` has {}, so that range is empty.",
                words::count(lines.len(), "line")
            ));
        }
        self.known.insert(path.to_owned());
        if lines.is_empty() || diff::is_binary(&file.bytes) {
            let kind = if lines.is_empty() { "empty" } else { "binary" };
            return Ok(format!("[{kind} file, {}]", words::size(file.bytes.len() as u64)));
        }
        let mut page = String::new();
        for (line, number) in lines[first - 1..last].iter().zip(first..) {
            if page.len() > MOST_BYTES {
                return Ok(format!(
                    "{page}[{} lines in all; read on with start = {number}]",
                    lines.len()
                ));
            }
            let line = String::from_utf8_lossy(line);
            let line = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(&line);
            let room = if first == last { MOST_BYTES } else { LONGEST_LINE };
            _ = writeln!(page, "{number}\t{}", text::clip(line, room).replace('\n', " "));
        }
        Ok(page)
    }

    pub fn edit(&mut self, path: &str, old: &str, new: &str) -> Result<String, String> {
        let file = self.file(path)?;
        let seen = old.contains(MASK).then(|| masked(&file)).flatten();
        let bytes = workspace::replace_once(&seen.as_ref().unwrap_or(&file).bytes, old, new)
            .map_err(|why| format!("`{path}`: {why}."))?;
        self.store(path, bytes, file.mode)?;
        Ok(format!("Edited {path}."))
    }

    pub fn write(&mut self, path: &str, content: &str) -> Result<String, String> {
        if self.tree.entry(path) == Entry::Missing {
            self.store(path, content.into(), FileMode::Regular)?;
            return Ok(format!("Created {path}."));
        }
        let file = self.file(path)?;
        let bytes =
            workspace::rewrite(&file.bytes, content).map_err(|why| format!("`{path}`: {why}."))?;
        self.store(path, bytes, file.mode)?;
        Ok(format!("Wrote {path}."))
    }

    pub fn delete(&mut self, path: &str) -> Result<String, String> {
        self.file(path)?;
        self.tree.set(path, None);
        Ok(format!("Deleted {path}."))
    }

    /// The agent's new version of a file, with each secret of the present one in its mask's place.
    pub fn with_secrets_back(
        &self,
        path: &str,
        new: Option<Content>,
    ) -> Result<Option<Content>, String> {
        let has_mask =
            |file: &Content| memchr::memmem::find(&file.bytes, MASK.as_bytes()).is_some();
        let Some(written) = new.as_ref().filter(|file| has_mask(file)) else { return Ok(new) };
        let old = self.tree.get(path);
        // Otherwise the mask is the project's own text, or one that the agent chose to write.
        let may_stand_for_secret = old.as_ref().and_then(masked).is_some()
            || self.has_seen_mask && !old.as_ref().is_some_and(has_mask);
        if !may_stand_for_secret {
            return Ok(new);
        }
        let old = old.map(|file| text::bytes_to_text(&file.bytes)).unwrap_or_default();
        let restored = secret::restore(&old, &text::bytes_to_text(&written.bytes)).map_err(|line| {
            format!(
                "`{path}`: line {line} holds `{MASK}`, which stands for a secret that you cannot \
                 see. Leave each masked line in its file as it is, or take the line out."
            )
        })?;
        Ok(Some(Content { bytes: text::text_to_bytes(&restored).into(), mode: written.mode }))
    }

    /// A regular file within the size budget.
    pub fn file(&self, path: &str) -> Result<Content, String> {
        match self.tree.entry(path) {
            Entry::File => self.within_budget(path, self.tree.size(path).unwrap_or(0))?,
            Entry::Folder => return Err(format!("`{path}` is a folder; use list_files.")),
            Entry::BelowFile => return Err(format!("`{path}` leads through a file.")),
            _ => return Err(format!("There is no file `{path}`.{}", self.suggest(path))),
        }
        self.tree.get(path).ok_or_else(|| format!("`{path}` cannot be read."))
    }

    /// Only a file that the agent has seen is suggested, so that no hidden name is given away.
    fn suggest(&self, path: &str) -> String {
        words::did_you_mean(
            path,
            self.known.iter().map(String::as_str).filter(|known| *known != path),
        )
    }

    fn store(&mut self, path: &str, bytes: Vec<u8>, mode: FileMode) -> Result<(), String> {
        self.within_budget(path, bytes.len() as u64)?;
        let content = self.with_secrets_back(path, Some(Content { bytes: bytes.into(), mode }))?;
        self.tree.set(path, content);
        self.known.insert(path.to_owned());
        Ok(())
    }

    fn within_budget(&self, path: &str, size: u64) -> Result<(), String> {
        if size > self.largest_file {
            let (size, limit) = (words::size(size), words::size(self.largest_file));
            return Err(format!(
                "`{path}` is {size}, which is over the file size budget of {limit}."
            ));
        }
        Ok(())
    }

    /// The files at or below `folder` that the agent may know of.
    fn below(&self, policy: &Policy, folder: &str) -> Result<Vec<&str>, String> {
        let inside = |path: &str| {
            folder.is_empty()
                || path
                    .strip_prefix(folder)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mut paths = self.tree.paths();
        paths.retain(|path| inside(path) && policy.visible(path).is_some());
        if paths.is_empty() && !folder.is_empty() {
            return Err(format!("There is no file or folder `{folder}`."));
        }
        Ok(paths)
    }
}

/// The file as an agent sees it, if it holds a secret.
pub(super) fn masked(file: &Content) -> Option<Content> {
    let text = text::bytes_to_text(&file.bytes);
    let Cow::Owned(masked) = secret::mask(&text) else { return None };
    Some(Content { bytes: text::text_to_bytes(&masked).into(), mode: file.mode })
}

/// Matches `pattern` as it is written, and also as a regular expression if it is one.
fn text_or_expression(pattern: &str) -> Result<Regex, String> {
    if pattern.is_empty() {
        return Err("The pattern is empty.".to_owned());
    }
    let pattern = pattern.replace("\r\n", "\n");
    let any_ending = |pattern: &str| pattern.replace('\n', r"\r?\n");
    let build = |source: &str| RegexBuilder::new(source).multi_line(true).crlf(true).build();
    let (literal, expression) =
        (any_ending(&regex::escape(&pattern)), any_ending(&pattern.replace(r"\n", "\n")));
    // `a || b` is an expression too, but one that matches everywhere.
    let usable =
        build(&expression).is_ok_and(|regex| !regex.is_match(b"") || pattern.starts_with('^'));
    let source = if usable { format!("(?:{literal})|(?:{expression})") } else { literal };
    build(&source).map_err(|_| "The pattern is too large.".to_owned())
}
