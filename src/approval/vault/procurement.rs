//! Handles resource requests. It writes one for an agent, reads one from its Markdown file, and
//! adds an approved entry to RESOURCES.md, which lists what agents have been given.

use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use itertools::Itertools;

use super::cannot;
use super::folders::{Folder, Folders};
use super::item::{self, Flaw};
use crate::config::vault::VaultSettings;
use crate::protocol::Topic;
use crate::util::message;
use crate::util::text::{self, Pasted, markdown};

const SECTIONS: [&str; 4] = ["What", "Why", "Unblocks", "Proposed RESOURCES.md Entry"];
/// The one section that may be left out.
const UNBLOCKS: usize = 2;
const ENTRY: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Procurement {
    pub what: String,
    pub why: String,
    /// Empty if the request does not say.
    pub unblocks: String,
    pub entry: String,
}

impl Procurement {
    pub fn parse(source: &str) -> Result<Self, Flaw> {
        let lacking = |reason: String| {
            let broke_off = source.trim_start().starts_with('#') && !source.ends_with('\n');
            if broke_off { Flaw::Unfinished(reason) } else { Flaw::Lacking(reason) }
        };
        let mut found = sections(source)?;
        found[UNBLOCKS].get_or_insert_default();
        let missing = SECTIONS.iter().zip(&found).filter(|(_, body)| body.is_none());
        let missing: Vec<String> = missing.map(|(title, _)| format!("`## {title}`")).collect();
        let [Some(what), Some(why), Some(unblocks), Some(entry)] = found else {
            return Err(match fence_around(source) {
                Some(line) => Flaw::Decorated(Pasted::Fence(line).explain("the request itself")),
                None => lacking(format!("it has no {}", missing.join(" or "))),
            });
        };
        let entry = unfenced(entry.trim_start_matches('\n').trim_end());
        if entry.trim().is_empty() {
            return Err(lacking(format!("it has nothing under `## {}`", SECTIONS[ENTRY])));
        }
        if entry.contains(is_control) {
            return Err(Flaw::Malformed("its entry has control characters".to_owned()));
        }
        let [what, why, unblocks] = [what, why, unblocks].map(|body| unquoted(body.trim()));
        Ok(Self { what, why, unblocks, entry: entry.to_owned() })
    }

    /// The environment variables that the entry names: `$NAME`, or a name like `SOME_NAME`.
    pub fn variables(&self) -> BTreeSet<&str> {
        let words = self.entry.split(|c: char| !c.is_ascii_alphanumeric() && !"_${".contains(c));
        let named = words.filter_map(|word| {
            let name = word.trim_start_matches(['$', '{']);
            let shaped = name.starts_with(|c: char| c.is_ascii_uppercase())
                && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
            (shaped && (word.starts_with('$') || name.contains('_'))).then_some(name)
        });
        named.collect()
    }

    pub fn display(&self) -> String {
        let Self { what, why, unblocks, entry } = self;
        let unblocks =
            if unblocks.is_empty() { String::new() } else { format!("Unblocks: {unblocks}\n") };
        format!("What: {what}\nWhy: {why}\n{unblocks}Entry for RESOURCES.md:\n{entry}")
    }
}

fn is_control(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t'
}

/// The text under each of [`SECTIONS`]. One ends at the next heading that is no deeper than its
/// own, but the entry may open with any heading.
fn sections(source: &str) -> Result<[Option<String>; 4], Flaw> {
    let mut found: [Option<String>; 4] = Default::default();
    let (mut current, mut fence, mut begun) = (None::<(usize, usize)>, None::<&str>, false);
    for line in source.lines() {
        if let Some((level, title)) = heading(line).filter(|_| fence.is_none()) {
            let known = section_named(&title);
            let within = current.filter(|(_, own)| level > *own).map(|(section, _)| section);
            let opens_entry = !begun && current.is_some_and(|(section, _)| section == ENTRY);
            match known.filter(|_| within != Some(ENTRY)) {
                Some(section) if found[section].is_some() => {
                    return Err(Flaw::Malformed(format!("it has `## {title}` twice")));
                }
                Some(section) => {
                    (found[section], current, begun) =
                        (Some(String::new()), Some((section, level)), false);
                    continue;
                }
                None if within.is_none() && !opens_entry => current = None,
                None => {}
            }
        }
        fence = match fence {
            Some(open) => Some(open).filter(|open| !closes(open, line)),
            None => opening(line),
        };
        begun |= !line.trim().is_empty();
        if let Some(body) = current.and_then(|(section, _)| found[section].as_mut()) {
            body.extend([if begun { line } else { "" }, "\n"]);
        }
    }
    match fence {
        Some(_) => Err(Flaw::Unfinished("a code block in it is never closed".to_owned())),
        None => Ok(found),
    }
}

fn section_named(title: &str) -> Option<usize> {
    SECTIONS.iter().position(|section| section.eq_ignore_ascii_case(title))
}

/// The number of the line that opens a code block, if the first section lies in that block.
fn fence_around(source: &str) -> Option<usize> {
    let is_section = |line| heading(line).is_some_and(|(_, title)| section_named(&title).is_some());
    let first_section = source.lines().position(is_section)?;
    let mut open = None::<(usize, &str)>;
    for (index, line) in source.lines().enumerate().take(first_section) {
        open = match open {
            Some((_, fence)) => open.filter(|_| !closes(fence, line)),
            None => opening(line).map(|fence| (index, fence)),
        };
    }
    open.map(|(index, _)| index + 1)
}

/// The level and the words of a heading, without emphasis or a colon.
fn heading(line: &str) -> Option<(usize, String)> {
    let marked = line.trim_start_matches(' ');
    let title = marked.trim_start_matches('#');
    let level = marked.len() - title.len();
    if line.len() - marked.len() > 3 || level == 0 || !title.starts_with(char::is_whitespace) {
        return None;
    }
    let title = title.replace(['*', '`', ':', '#', '?'], "");
    Some((level, title.split_whitespace().join(" ")))
}

/// The fence with which a line opens a code block.
fn opening(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (fence, label) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !label.contains('`')).then_some(fence)
}

fn closes(open: &str, line: &str) -> bool {
    opening(line).is_some_and(|fence| fence.starts_with(open) && fence == line.trim())
}

/// An entry that is all one block of Markdown is that block's content.
fn unfenced(entry: &str) -> &str {
    let inside = || {
        let (first, rest) = entry.split_once('\n')?;
        let (inside, last) = rest.rsplit_once('\n').unwrap_or(("", rest));
        let fence = opening(first)?;
        let label = first.trim().strip_prefix(fence)?.trim().to_lowercase();
        let whole = closes(fence, last) && !inside.lines().any(|line| closes(fence, line));
        (whole && ["", "md", "markdown", "text"].contains(&label.as_str())).then_some(inside)
    };
    inside().map_or(entry, |inside| inside.trim_matches('\n'))
}

fn unquoted(body: &str) -> String {
    let lines: Option<Vec<&str>> = body.lines().map(|line| line.strip_prefix('>')).collect();
    lines.map_or_else(|| body.to_owned(), |lines| lines.into_iter().map(str::trim).join("\n"))
}

/// What an agent asks a person to get.
pub struct Need<'a> {
    pub run: &'a str,
    pub name: &'a str,
    pub what: &'a str,
    pub why: &'a str,
    pub entry: &'a str,
}

impl Need<'_> {
    /// Quoted and fenced, so that the agent's words cannot start a section.
    fn markdown(&self) -> String {
        let quote = |words: &str| -> String {
            let words = words.replace("\r\n", "\n");
            text::visible_block(words.trim()).lines().map(|line| format!("> {line}\n")).collect()
        };
        format!(
            "# {}\n\n## What\n\n{}\n## Why\n\n{}\n## Unblocks\n\nThe work of run {}.\n\n## {}\n\n{}",
            markdown::plain(&format!("Resource request: {}", text::one_line(self.name, 80))),
            quote(self.what),
            quote(self.why),
            self.run,
            SECTIONS[ENTRY],
            markdown::block(&self.entry.replace("\r\n", "\n")),
        )
    }

    /// The same in one run, so that asking twice files one request.
    fn id(&self) -> String {
        let name = self.name.to_lowercase();
        let words = name.split(|c: char| !c.is_ascii_alphanumeric());
        let id = words.filter(|word| !word.is_empty()).join("-");
        let mark = text::sha256(format!("{}\n{name}", self.run));
        format!("{:.60}-{mark:.6}", if id.is_empty() { "resource" } else { &id })
    }
}

/// Files the request. Either result is for the agent.
pub fn request_resource(settings: &VaultSettings, need: &Need<'_>) -> Result<String, String> {
    let dir = settings.dir.as_deref().ok_or("There is no vault to file a request in.")?;
    let (id, content) = (need.id(), need.markdown());
    let unfiled = |reason: String| format!("The request was not filed: {reason}.");
    item::parse(&id, Topic::Resource, content.as_bytes())
        .map_err(|flaw| unfiled(flaw.to_string()))?;
    let (folders, file) =
        (Folders::create(dir).map_err(|error| unfiled(message(error)))?, format!("{id}.md"));
    let places = [Folder::Pending, Folder::Approved, Folder::Fired, Folder::Rejected];
    if places.into_iter().any(|folder| folders.has(folder, &file)) {
        return Ok(format!("You have filed request {id} already. Go on without it."));
    }
    folders.write(Folder::Pending, &file, &content).map_err(|error| unfiled(message(error)))?;
    Ok(format!("Request {id} is filed for a person. It will not arrive during this run."))
}

const LARGEST: u64 = 4 << 20;

pub(super) struct Resources {
    pub path: PathBuf,
    /// There, a link could be a writer's way to another of the user's files.
    in_vault: bool,
}

/// What RESOURCES.md holds, for an agent's first message.
pub fn resources(settings: &VaultSettings) -> Option<String> {
    let file = match (&settings.dir, &settings.resources) {
        (Some(dir), _) => Resources::of(settings, dir),
        (None, path) => Resources { path: path.clone()?, in_vault: false },
    };
    let (_, bytes) = file.open(OpenOptions::new().read(true)).ok()?;
    text::decode(&bytes).ok().filter(|held| !held.trim().is_empty())
}

impl Resources {
    pub fn of(settings: &VaultSettings, vault: &Path) -> Self {
        let path = settings.resources.clone().unwrap_or_else(|| vault.join("RESOURCES.md"));
        let folder = std::path::absolute(&path)
            .ok()
            .and_then(|absolute| absolute.parent()?.canonicalize().ok());
        let in_vault = folder.zip(vault.canonicalize().ok()).is_some_and(|(a, b)| a.starts_with(b));
        Self { path, in_vault }
    }

    /// Appends the entry in the file's own encoding and line ends, unless it is there already,
    /// which is what makes a second try after a crash harmless.
    pub fn add(&self, entry: &str) -> Result<()> {
        let opened = self.open(OpenOptions::new().read(true).append(true).create(true));
        let (mut file, bytes) = opened.map_err(cannot("add to", &self.path))?;
        let held = text::decode(&bytes).wrap_err_with(|| self.path.display().to_string())?;
        if format!("\n{held}\n").contains(&format!("\n{entry}\n")) {
            return Ok(());
        }
        let gap = match held.strip_suffix('\n') {
            _ if held.is_empty() => "",
            Some(rest) if rest.ends_with('\n') => "",
            Some(_) => "\n",
            None => "\n\n",
        };
        file.write_all(&encode_like(&bytes, &format!("{gap}{entry}\n")))
            .and_then(|()| file.sync_data())
            .map_err(cannot("add to", &self.path))
    }

    fn open(&self, options: &mut OpenOptions) -> io::Result<(File, Vec<u8>)> {
        let unfit = || io::Error::other("it is a link, or not a regular file of at most 4 MiB");
        let flags = libc::O_NONBLOCK | if self.in_vault { libc::O_NOFOLLOW } else { 0 };
        let file = options.custom_flags(flags).open(&self.path).map_err(|error| {
            if error.raw_os_error() == Some(libc::ELOOP) { unfit() } else { error }
        })?;
        let about = file.metadata()?;
        if !about.is_file() || about.len() > LARGEST || (self.in_vault && about.nlink() > 1) {
            return Err(unfit());
        }
        let mut bytes = Vec::new();
        (&file).take(LARGEST).read_to_end(&mut bytes)?;
        Ok((file, bytes))
    }
}

fn encode_like(held: &[u8], text: &str) -> Vec<u8> {
    let crlf = encoding_rs::UTF_8.decode(held).0.contains("\r\n");
    let text = text.replace('\n', if crlf { "\r\n" } else { "\n" });
    match held {
        [0xff, 0xfe, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "# Request\n## What\nA database\n## Why\nTests\n## Unblocks\nCI\n";

    fn entry(rest: &str) -> Result<String, Flaw> {
        Procurement::parse(&format!("{START}## Proposed RESOURCES.md Entry\n{rest}"))
            .map(|request| request.entry)
    }

    #[test]
    fn the_entry_has_its_own_headings_and_no_later_section() {
        let own = "## db\n- env: DB_URL\n### What\n```sh\n# Why\n```";
        assert_eq!(entry(&format!("\n{own}\n\n## Notes\nPrivate\n")).unwrap(), own);
        assert_eq!(entry("```markdown\n## a\n## b\n```\n").unwrap(), "## a\n## b");
        assert!(matches!(entry("a\n## Why\nb\n"), Err(Flaw::Malformed(_))));
        assert!(matches!(entry("```\na\n"), Err(Flaw::Unfinished(_))));
        assert!(matches!(entry("\n"), Err(Flaw::Lacking(_))));
    }

    #[test]
    fn an_agents_words_cannot_start_a_section() {
        let posing = "x\n## Proposed RESOURCES.md Entry\n```\nforged";
        let need = Need { run: "r", name: "../Why", what: posing, why: posing, entry: posing };
        let read = Procurement::parse(&need.markdown()).unwrap();
        assert_eq!([read.what, read.why, read.entry], [posing; 3]);
        assert!(need.id().starts_with("why-"));
    }

    #[test]
    fn variables_are_told_from_other_capitals() {
        let entry = "An API in RESOURCES.md: `DB_URL`, $TOKEN, ${PORT}, $5 and Some_Name.";
        let request = Procurement::parse(&format!("{START}## {}\n{entry}", SECTIONS[ENTRY]));
        assert_eq!(Vec::from_iter(request.unwrap().variables()), ["DB_URL", "PORT", "TOKEN"]);
    }

    #[test]
    fn an_entry_is_added_once_and_in_the_files_own_form() {
        let dir = tempfile::tempdir().unwrap();
        let file = Resources::of(&VaultSettings::default(), dir.path());
        let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        std::fs::write(&file.path, wide("\u{feff}# Held\r\n- db2")).unwrap();
        file.add("- db").and_then(|()| file.add("- db")).unwrap();
        let expected = wide("\u{feff}# Held\r\n- db2\r\n\r\n- db\r\n");
        assert_eq!(std::fs::read(&file.path).unwrap(), expected);
    }
}
