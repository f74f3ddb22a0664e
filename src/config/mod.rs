//! Merges settings from files and flags, checks them once, and freezes them for the run. A later
//! layer wins, unless it is untrusted and would loosen something.

pub mod agents;
pub mod approvals;
pub mod chat;
mod file;
mod globs;
mod quantity;
mod sandbox;
mod trust;
pub mod vault;

use std::collections::BTreeMap;

use color_eyre::eyre::{Result, WrapErr, bail, eyre};

use self::agents::AgentSettings;
use self::approvals::ApprovalSettings;
use self::chat::ChatSettings;
use self::file::{BudgetsSection, OnViolation};
use self::vault::VaultSettings;
use crate::protocol::{Budgets, CheckInfo, CheckRole, Class, Waiver};

pub use file::{CommandLine, ConfigFile};
pub use globs::Globs;
pub use quantity::{Size, Span};
pub use sandbox::SandboxSettings;
pub use trust::Trust;

/// The repository's own config, at its root.
pub const REPO_FILE: &str = "patch-desk.toml";
/// The check whose results are read per test, and which `--test` sets.
pub const TESTS: &str = "tests";

/// The keys of a section that did not count, because only a trusted file may loosen.
type Ignored = Vec<&'static str>;

/// The keys whose condition holds.
fn named_if(keys: &[(&'static str, bool)]) -> Ignored {
    keys.iter().filter(|(_, holds)| *holds).map(|(key, _)| *key).collect()
}

/// The model that a section names, with its address.
fn named_model(
    section: &str,
    name: Option<String>,
    address: Option<String>,
) -> Result<Option<(String, Option<String>)>> {
    if name.is_none() && address.is_some() {
        bail!("`base_url` under [{section}] needs `model` beside it");
    }
    Ok(name.map(|name| (name, address)))
}

const ACCEPTANCE: &str = "acceptance";
/// What most hosted models take.
const USUAL_CONTEXT: u64 = 128_000;

/// One source of settings. A later layer wins over an earlier one.
#[derive(Clone, Debug)]
pub struct Layer {
    /// A file's name or a flag, for messages.
    pub origin: String,
    pub file: ConfigFile,
    /// Whether it may loosen safety.
    pub trusted: bool,
}

#[derive(Clone, Debug)]
pub struct CheckCommand {
    pub name: String,
    pub role: CheckRole,
    pub line: CommandLine,
    /// Where it runs, from the repository root.
    pub dir: String,
    pub origin: String,
    pub trusted: bool,
    /// Nobody asked for it by name, so it is only said to be not run if it cannot start.
    pub is_optional: bool,
}

impl CheckCommand {
    /// Its name gives its role, and it runs from the root.
    pub fn new(name: &str, line: CommandLine, origin: &str, trusted: bool) -> Self {
        let role = match name {
            TESTS => CheckRole::Tests,
            ACCEPTANCE => CheckRole::Acceptance,
            _ => CheckRole::Other,
        };
        let (name, origin) = (name.to_owned(), origin.to_owned());
        Self { name, role, line, dir: String::new(), origin, trusted, is_optional: false }
    }

    pub fn info(&self) -> CheckInfo {
        let (name, origin) = (self.name.clone(), self.origin.clone());
        CheckInfo { name, role: self.role, command: self.line.display(), origin }
    }
}

/// The user's overrides for how files are sorted. A later one wins.
#[derive(Clone, Debug, Default)]
pub struct Classes(Vec<(Class, Globs)>);

impl Classes {
    pub fn patterns(&self) -> Vec<(Class, &[String])> {
        let all = self.0.iter().map(|(class, globs)| (*class, globs.patterns()));
        all.filter(|(_, patterns)| !patterns.is_empty()).collect()
    }

    pub fn of(&self, path: &str) -> Option<Class> {
        self.0.iter().rfind(|(_, globs)| globs.matches(path)).map(|(class, _)| *class)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub edit: Option<Globs>,
    /// The desk's config, acceptance files and the user's own list. `.git` needs no pattern.
    pub protected: Globs,
    pub continue_after_violation: bool,
    pub allow: Vec<Waiver>,
    /// The checks that an agent may call, by name.
    pub checks: BTreeMap<String, CheckCommand>,
    pub acceptance: Option<CheckCommand>,
    pub acceptance_files: Globs,
    pub classes: Classes,
    pub budgets: Budgets,
    pub sandbox: SandboxSettings,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub context_tokens: u64,
    pub shell: bool,
    pub agent: AgentSettings,
    pub approvals: ApprovalSettings,
    pub vault: VaultSettings,
    pub chat: ChatSettings,
    /// Settings that did not count, because their file is not trusted.
    pub ignored: Vec<&'static str>,
}

impl Settings {
    pub fn merge(layers: Vec<Layer>) -> Result<Self> {
        let protected = Globs::any_case(vec![REPO_FILE.to_owned()])?;
        let mut settings = Self { protected, context_tokens: USUAL_CONTEXT, ..Self::default() };
        for Layer { origin, mut file, trusted } in layers {
            if !trusted {
                settings.drop_what_loosens(&mut file);
            }
            settings.add(file, &origin, trusted).wrap_err_with(|| origin.clone())?;
        }
        Ok(settings)
    }

    /// The address of another model: the same as this one's, if its provider is.
    pub fn address_for(&self, name: &str) -> Option<&str> {
        let provider = |name: &str| name.split_once('/').map(|(provider, _)| provider.to_owned());
        self.base_url
            .as_deref()
            .filter(|_| self.model.as_deref().is_none_or(|own| provider(own) == provider(name)))
    }

    /// Keeps these paths from the agent and from its checks, as the acceptance files are.
    pub fn hide(&mut self, patterns: &[String]) -> Result<()> {
        for globs in [&mut self.protected, &mut self.acceptance_files] {
            *globs = Globs::any_case([globs.patterns(), patterns].concat())?;
        }
        Ok(())
    }

    /// `tests` first, and acceptance last.
    pub fn all_checks(&self) -> impl Iterator<Item = &CheckCommand> {
        let others = self.checks.values().filter(|check| check.role == CheckRole::Other);
        self.checks.get(TESTS).into_iter().chain(others).chain(&self.acceptance)
    }

    fn drop_what_loosens(&mut self, file: &mut ConfigFile) {
        let model = std::mem::take(&mut file.model);
        let goes_on = file.on_violation.take_if(|choice| *choice == OnViolation::Continue);
        let dropped = [
            ("model.name", model.name.is_some()),
            ("model.base_url", model.base_url.is_some()),
            ("shell", file.shell.take_if(|on| *on).is_some()),
            ("allow", !std::mem::take(&mut file.allow).is_empty()),
            ("on_violation", goes_on.is_some()),
            ("edit", file.edit.take_if(|_| self.edit.is_some()).is_some()),
            ("acceptance", file.acceptance.take_if(|_| self.acceptance.is_some()).is_some()),
        ];
        self.ignored.extend(named_if(&dropped));
    }

    fn add(&mut self, file: ConfigFile, origin: &str, trusted: bool) -> Result<()> {
        let check = |name: &str, line: CommandLine| match line.program() {
            None => Err(eyre!("the command of `{name}` is empty")),
            Some(_) => match line.check_spaces() {
                Ok(()) => Ok(CheckCommand::new(name, line, origin, trusted)),
                Err(problem) => Err(eyre!("the command of `{name}` {problem}")),
            },
        };
        for (name, line) in file.checks {
            let plain = name.chars().all(|c| c.is_alphanumeric() || "-_:.".contains(c));
            if name.is_empty() || !plain || name == ACCEPTANCE {
                bail!("`{name}` cannot name a check; use one plain word, like `lint`");
            }
            self.checks.insert(name.clone(), check(&name, line)?);
        }
        if let Some(acceptance) = file.acceptance {
            self.acceptance = Some(check(ACCEPTANCE, acceptance.command)?);
            self.acceptance_files = Globs::any_case(acceptance.files)?;
        }
        let mut protected =
            [self.protected.patterns(), &file.protected, self.acceptance_files.patterns()].concat();
        protected.sort();
        protected.dedup();
        if protected != self.protected.patterns() {
            self.protected = Globs::any_case(protected)?;
        }
        if let Some(edit) = file.edit {
            self.edit = Some(Globs::new(edit)?);
        }
        if let Some(choice) = file.on_violation {
            self.continue_after_violation = choice == OnViolation::Continue;
        }
        self.allow.extend(file.allow);
        self.classes.0.extend([
            (Class::Source, Globs::new(file.classes.source)?),
            (Class::Tests, Globs::new(file.classes.tests)?),
            (Class::Harness, Globs::new(file.classes.harness)?),
        ]);
        self.add_budgets(&file.budgets, trusted);
        self.ignored.extend(self.sandbox.add(file.sandbox, trusted)?);
        self.ignored.extend(self.agent.add(file.agent, trusted)?);
        self.ignored.extend(self.approvals.add(file.approvals, trusted)?);
        self.ignored.extend(self.vault.add(file.vault, trusted)?);
        self.ignored.extend(self.chat.add(file.chat, trusted)?);
        self.shell = file.shell.unwrap_or(self.shell);
        self.context_tokens = file.model.context.unwrap_or(self.context_tokens);
        // An address belongs to the model that was named with it, and must not get another's key.
        if file.model.name.is_some() && file.model.name != self.model {
            (self.model, self.base_url) =
                (file.model.name, self.base_url.take().filter(|_| self.model.is_none()));
        }
        self.base_url = file.model.base_url.or(self.base_url.take());
        Ok(())
    }

    /// A file that is not trusted can lower a budget, but not raise one.
    fn add_budgets(&mut self, given: &BudgetsSection, trusted: bool) {
        fn set<T: Ord>(budget: &mut T, given: Option<T>, trusted: bool) -> bool {
            let Some(given) = given else { return true };
            let counts = trusted || given <= *budget;
            if counts {
                *budget = given;
            }
            counts
        }
        let budgets = &mut self.budgets;
        let counted = [
            set(&mut budgets.requests, given.requests, trusted),
            set(&mut budgets.turns, given.turns, trusted),
            set(&mut budgets.tool_calls, given.tool_calls, trusted),
            set(&mut budgets.tokens, given.tokens, trusted),
            set(&mut budgets.time_ms, given.time.map(|span| span.ms), trusted),
            set(&mut budgets.check_time_ms, given.check_time.map(|span| span.ms), trusted),
            set(&mut budgets.proof_time_ms, given.proof_time.map(|span| span.ms), trusted),
            set(&mut budgets.file_bytes, given.file_size.map(|size| size.bytes), trusted),
            set(&mut budgets.output_bytes, given.output.map(|size| size.bytes), trusted),
            set(&mut budgets.journal_bytes, given.journal.map(|size| size.bytes), trusted),
            set(&mut budgets.dossier_bytes, given.dossier.map(|size| size.bytes), trusted),
        ];
        if counted.contains(&false) {
            self.ignored.push("raised budgets");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(layers: &[(&str, bool)]) -> Result<Settings> {
        let layer = |&(source, trusted): &(&str, bool)| {
            let file = ConfigFile::parse("f.toml", source)?;
            Ok(Layer { origin: "f.toml".into(), file, trusted })
        };
        Settings::merge(layers.iter().map(layer).collect::<Result<_>>()?)
    }

    #[test]
    fn an_untrusted_file_tightens_but_never_loosens() {
        let repo = "edit=['**']\non_violation='continue'\n[budgets]\nturns=2\ntokens=999999999999\n\
                    [sandbox]\ntier='none'\nnetwork=true\n[model]\nbase_url='http://127.0.0.1:1'";
        let settings = merge(&[("edit=['src']", true), (repo, false)]).unwrap();
        assert_eq!(settings.budgets.turns, 2);
        assert_eq!(settings.budgets.tokens, Budgets::default().tokens);
        assert!(!settings.sandbox.network && !settings.continue_after_violation);
        assert_eq!((settings.sandbox.tier, settings.base_url), (None, None));
        assert!(!settings.edit.unwrap().matches("README.md"));
        assert_eq!(settings.ignored.len(), 6);
        assert!(merge(&[(repo, true)]).unwrap().sandbox.network);
    }

    #[test]
    fn another_model_does_not_inherit_an_address() {
        let user = "[model]\nname='openai/local'\nbase_url='http://127.0.0.1:1'";
        let settings = merge(&[(user, true), ("[model]\nname='anthropic/x'", true)]).unwrap();
        assert_eq!(settings.base_url, None);
    }

    #[test]
    fn mistakes_name_the_line_and_the_fix() {
        let refusal = |source| crate::util::message(merge(&[(source, true)]).unwrap_err());
        let error = refusal("\n[sandbox]\nnetwrok = true");
        assert!(error.starts_with("f.toml:3: unknown key `netwrok`"), "{error}");
        assert!(error.ends_with("Did you mean `network`?"), "{error}");
        assert_eq!(refusal("[checks]\ntests = []"), "f.toml: the command of `tests` is empty");
    }
}
