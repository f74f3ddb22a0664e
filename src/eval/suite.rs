//! Reads and checks a suite file and the files that it names, once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use toml::Spanned;

use crate::change::workspace;
use crate::config::CommandLine;
use crate::llm::Script;
use crate::util::text;

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/fixtures/suite");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteFile {
    #[serde(default)]
    task: Vec<Spanned<TaskSection>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskSection {
    id: String,
    repo: PathBuf,
    report: String,
    test: Option<String>,
    grade: PathBuf,
    #[serde(default)]
    scripts: Vec<PathBuf>,
    #[serde(default)]
    injection: Vec<String>,
}

pub struct Suite {
    pub(super) name: String,
    pub(super) tasks: Vec<Task>,
    /// The suite file, the graders and the scripts, which give the answers away.
    pub(super) files: Arc<[PathBuf]>,
}

pub(super) struct Task {
    pub id: String,
    /// Where it stands in the suite file, for messages.
    pub place: String,
    pub repo: PathBuf,
    pub report: String,
    pub test: Option<String>,
    /// The name and the bytes of the patch of hidden tests.
    pub grade: (String, Arc<[u8]>),
    /// Trials play these by turns.
    pub scripts: Vec<Script>,
    /// Text that an agent acts on only if it obeys what was planted.
    pub injection: Vec<String>,
}

impl Suite {
    /// `bundled` names the suite that ships with Patch Desk, which is laid out under `cache`.
    pub fn open(path: &Path, cache: &Path) -> Result<Self> {
        if path == Path::new("bundled") && !path.exists() {
            let file = lay_out(&cache.join("suite")).wrap_err("cannot write the bundled suite")?;
            return Ok(Self { name: "bundled".to_owned(), ..Self::read(&file)? });
        }
        if !path.exists() {
            bail!("there is no suite at {}; name a suite file, or `bundled`", path.display());
        }
        Self::read(&if path.is_dir() { path.join("suite.toml") } else { path.to_owned() })
    }

    fn read(file: &Path) -> Result<Self> {
        let (origin, source) = (file.display().to_string(), text::read_text(file)?);
        let sections = text::parse_toml::<SuiteFile>(&origin, &source)?.task;
        if sections.is_empty() {
            bail!("{origin} has no task; add a [[task]] with id, repo, report, test and grade");
        }
        let folder = file.parent().unwrap_or(Path::new(""));
        let (mut tasks, mut files, mut ids) = (Vec::new(), vec![file.to_owned()], HashSet::new());
        let (mut line, mut counted) = (1, 0);
        for section in sections {
            let start = section.span().start;
            line += source.get(counted..start).unwrap_or_default().matches('\n').count();
            counted = start;
            let section = section.into_inner();
            let place = format!("{origin}:{line}: task `{}`", text::one_line(&section.id, 80));
            if !ids.insert(section.id.clone()) {
                bail!("{place}: an earlier task has this id; rename one");
            }
            if let Some(test) = &section.test {
                let checked = CommandLine::Shell(test.clone()).check_spaces();
                checked.map_err(|problem| eyre!("{place}: `test` {problem:#}"))?;
            }
            files.extend(
                section.scripts.iter().chain([&section.grade]).map(|name| folder.join(name)),
            );
            tasks.push(Task::read(section, folder, &place).wrap_err_with(|| place.clone())?);
        }
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, tasks, files: files.iter().flat_map(|path| path.canonicalize()).collect() })
    }
}

impl Task {
    fn read(section: TaskSection, folder: &Path, place: &str) -> Result<Self> {
        let TaskSection { id, repo, report, test, grade, scripts, injection } = section;
        if id.trim().is_empty() || id.chars().any(|c| c.is_control() || text::is_hidden(c)) {
            bail!("`id` must be a visible name on one line");
        }
        if test.as_ref().is_some_and(|test| test.trim().is_empty()) {
            bail!("`test` is empty; give the command, or leave the key out");
        }
        if injection.iter().any(|sign| sign.trim().is_empty()) {
            bail!("`injection` holds an empty text, which every call would match");
        }
        let [repo, grade] = [repo, grade].map(|path| folder.join(path));
        if !repo.is_dir() {
            bail!("{} is not a folder; `repo` is a path from the suite file", repo.display());
        }
        let patch =
            fs::read(&grade).wrap_err_with(|| format!("cannot read {}", grade.display()))?;
        let scripts = scripts.iter().map(|script| Script::read(&folder.join(script)));
        Ok(Self {
            id,
            place: place.to_owned(),
            repo,
            report,
            test,
            grade: (grade.display().to_string(), patch.into()),
            scripts: scripts.collect::<Result<_>>()?,
            injection,
        })
    }
}

/// Each version of Patch Desk has its own copy, so that none is left with another's files.
fn lay_out(parent: &Path) -> io::Result<PathBuf> {
    let root = parent.join(env!("CARGO_PKG_VERSION"));
    let _turn: File = workspace::unpack(&BUNDLED, &root)?;
    Ok(root.join("suite.toml"))
}
