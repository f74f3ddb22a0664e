//! Implements `doctor`, which says what this machine has, what it lacks, and how to mend that. It
//! contacts nothing, and no key is shown or tried.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use strum::VariantArray;

use super::args::Common;
use super::context::Context;
use super::{Code, Outcome};
use crate::agent::outside;
use crate::change::workspace::Repo;
use crate::config::{SandboxSettings, Settings};
use crate::hook::{Agent, Hook, Installed};
use crate::llm::Endpoint;
use crate::protocol::Tier;
use crate::sandbox::{self, Env, Limits, Probed, Scratch, on_path};
use crate::util::{self, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// Settings to read on top of your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum State {
    Ok,
    /// Missing, but only some runs need it.
    Absent,
    /// Runs start, but not as they should.
    Warning,
    /// Runs cannot start.
    #[strum(serialize = "PROBLEM")]
    Problem,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "doctor_item")]
struct Item {
    area: &'static str,
    name: String,
    state: State,
    detail: String,
    fix: Option<String>,
}

impl Item {
    fn ok(area: &'static str, name: &str, detail: impl Into<String>) -> Self {
        Self { area, name: name.to_owned(), state: State::Ok, detail: detail.into(), fix: None }
    }

    fn but(self, state: State, fix: impl Into<String>) -> Self {
        Self { state, fix: Some(fix.into()), ..self }
    }
}

pub fn run(context: &Context, arguments: Arguments) -> Outcome {
    let machine = &context.machine;
    let (settings, config) = settings(context, arguments);
    let mut items = vec![config, storage(&machine.data), git(&machine.env)];
    items.extend(tiers(&settings.sandbox, &machine.scratch));
    items.extend(toolchains(&machine.env));
    items.extend(agents(&machine.env));
    items.extend(hooks(&machine.env));
    items.extend(models(&settings, &machine.env));

    for area in items.chunk_by(|a, b| a.area == b.area) {
        context.output.line(area[0].area);
        area.iter().for_each(|item| context.output.say(&describe(item), item));
    }
    let problems = items.iter().filter(|item| item.state == State::Problem).count();
    context.output.say(
        if problems == 0 {
            "\nRuns can start."
        } else {
            "\nRuns cannot start until each problem is mended."
        },
        &json!({ "type": "doctor_completed", "ready": problems == 0, "problems": problems }),
    );
    Ok(if problems == 0 { Code::Success } else { Code::CouldNotStart })
}

fn describe(item: &Item) -> String {
    let state: &str = item.state.into();
    let fix = item.fix.iter().flat_map(|fix| fix.lines()).map(|line| format!("\n{:11}{line}", ""));
    format!("  {state:9}{}: {}{}", item.name, item.detail, fix.collect::<String>())
}

fn settings(context: &Context, arguments: Arguments) -> (Settings, Item) {
    let item = |detail: String| Item::ok("set-up", "config", detail);
    let read = context.layers(&Common::with_config(arguments.config));
    let read = read.and_then(|layers| context.appearance(&layers).map(|_| layers));
    let merged = read.and_then(|layers| {
        Ok((Settings::merge([layers.under, layers.over].concat())?, layers.files))
    });
    match merged {
        Ok((settings, files)) if files.is_empty() => {
            let place = context.config_dir.join("config.toml");
            (
                settings,
                item(format!("none, and none is needed; yours would be {}", place.display())),
            )
        }
        Ok((settings, files)) => {
            let files: Vec<String> = files.iter().map(|file| text::path_to_text(file)).collect();
            (settings, item(files.join(", ")))
        }
        Err(problem) => (
            Settings::default(),
            item(crate::util::message(problem))
                .but(State::Problem, "Correct that file, or remove it."),
        ),
    }
}

fn storage(data: &Path) -> Item {
    let item = |detail: String| Item::ok("set-up", "dossiers", detail);
    match Scratch::new(data) {
        Ok(_) => item(text::path_to_text(data)),
        Err(error) => item(format!("cannot write in {}: {error}", data.display()))
            .but(State::Problem, "Set PATCH_DESK_HOME to a folder that you can write."),
    }
}

const MODELS: &str = "models";
const KEYS: [(&str, &str); 3] = [
    ("OPENAI_API_KEY", "openai"),
    ("ANTHROPIC_API_KEY", "anthropic"),
    ("GEMINI_API_KEY", "gemini"),
];

fn models(settings: &Settings, env: &Env) -> Vec<Item> {
    let keys =
        KEYS.map(|(name, provider)| match env.get(name).filter(|key| !key.trim().is_empty()) {
            Some(_) => Item::ok(MODELS, name, "set"),
            None => Item::ok(MODELS, name, "not set")
                .but(State::Absent, format!("Set it to use --model {provider}/NAME.")),
        });
    [model(settings, env)].into_iter().chain(keys).collect()
}

fn model(settings: &Settings, env: &Env) -> Item {
    let item = |detail: String| Item::ok(MODELS, "model", detail);
    let Some(name) = &settings.model else {
        return item("none is configured; `verify` and `demo` need none".to_owned()).but(
            State::Absent,
            "For `run`, pass --model PROVIDER/NAME, or set `name` under [model] in your config.",
        );
    };
    match Endpoint::parse(name, settings.base_url.as_deref(), &|key| env.get(key).cloned())
        .map_err(util::message)
    {
        Ok(endpoint) => {
            item(format!("{} at {} (not contacted)", endpoint.name(), endpoint.address()))
        }
        Err(problem) => item(problem)
            .but(State::Warning, "Mend that or [model] in your config, or pass --model."),
    }
}

fn git(env: &Env) -> Item {
    match on_path(env, "git").and_then(|git| version(&git)) {
        Some(version) => Item::ok("set-up", "git", version),
        None => Item::ok("set-up", "git", "no working git is on PATH").but(
            State::Problem,
            "Install it: sudo apt install git, or on macOS xcode-select --install",
        ),
    }
}

fn version(program: &Path) -> Option<String> {
    let done = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
    done.status.success().then(|| text::one_line(&String::from_utf8_lossy(&done.stdout), 80))
}

/// None is run, since a version manager's stand-in would start a download.
fn toolchains(env: &Env) -> impl Iterator<Item = Item> {
    crate::ecosystem::all().programs.iter().map(|(name, projects)| match on_path(env, name) {
        Some(path) => Item::ok("toolchains", name, text::path_to_text(&path)),
        None => Item::ok("toolchains", name, "not on PATH").but(
            State::Absent,
            format!("To check {projects} projects, install it and put it on PATH."),
        ),
    })
}

fn agents(env: &Env) -> impl Iterator<Item = Item> {
    outside::survey(env).into_iter().map(|agent| match agent.found {
        Ok((path, version)) => {
            let version = version.map(|version| format!("{version} at ")).unwrap_or_default();
            Item::ok("agents", &agent.name, format!("{version}{}", path.display()))
        }
        Err(fix) => Item::ok("agents", &agent.name, "not ready").but(State::Absent, fix),
    })
}

/// One item for each hook that is installed, or whose settings cannot be read.
fn hooks(env: &Env) -> Vec<Item> {
    const AREA: &str = "stop hooks";
    let repo = Repo::open(Path::new(".")).ok().filter(|repo| repo.project().is_some());
    let places = [None].into_iter().chain(repo.as_ref().map(|repo| Some(&*repo.root)));
    let hooks = Agent::VARIANTS.iter().cartesian_product(places.collect::<Vec<_>>());
    let hooks = hooks.filter_map(|(agent, project)| Hook::of(*agent, project, env).ok());
    let item = |hook: Hook| {
        let item = |detail: String| Item::ok(AREA, &hook.agent.to_string(), detail);
        let found = item(format!("installed in {}", hook.file.display()));
        Some(match hook.installed() {
            Ok(installed) => match installed? {
                Installed { program }
                    if Path::new(&program).is_file() || on_path(env, &program).is_some() =>
                {
                    found
                }
                Installed { program } => found.but(
                    State::Warning,
                    format!(
                        "It runs {program}, which is not there. Run: patch-desk hook install {}",
                        hook.agent
                    ),
                ),
            },
            Err(problem) => {
                item(util::message(problem)).but(State::Warning, "Until then, no hook in it runs.")
            }
        })
    };
    let mut items = Vec::from_iter(hooks.unique_by(|hook| hook.file.clone()).filter_map(item));
    if items.is_empty() {
        let fix =
            "To judge your agent's work whenever it stops, run: patch-desk hook install AGENT";
        items.push(Item::ok(AREA, "hooks", "none is installed").but(State::Absent, fix));
    }
    items
}

const SANDBOX: &str = "sandbox";
const APPARMOR: &str = include_str!("../../assets/sandbox/apparmor");

/// Reads a file of the kernel's.
type Kernel<'a> = &'a dyn Fn(&str) -> Option<String>;

fn tiers(settings: &SandboxSettings, scratch: &[PathBuf]) -> Vec<Item> {
    let tiers: &[Tier] = if cfg!(target_os = "macos") {
        &[Tier::Seatbelt]
    } else {
        &[Tier::Namespaces, Tier::Landlock]
    };
    let (mut items, mut one_works) = (Vec::new(), false);
    for &tier in tiers {
        items.push(match Probed::probe(tier, scratch) {
            Ok(_) => {
                one_works = true;
                Item::ok(SANDBOX, tier.name(), "passed its probe")
            }
            Err(problem) => Item::ok(SANDBOX, tier.name(), problem).but(
                if one_works { State::Absent } else { State::Warning },
                fix_for_tier(tier, &|path| fs::read_to_string(path).ok()),
            ),
        });
    }
    items.push(chosen_tier(settings, scratch));
    items
}

fn chosen_tier(settings: &SandboxSettings, scratch: &[PathBuf]) -> Item {
    let item = |detail: &str| Item::ok(SANDBOX, "in use", detail);
    let unset = "Remove `tier` under [sandbox] in your config.";
    match Probed::choose(settings.tier, scratch) {
        Ok(probed) => match probed.tier() {
            Tier::None => item("none: checks run with all your rights").but(State::Warning, unset),
            Tier::Seatbelt => item("seatbelt"),
            tier => item(&format!(
                "{}, which allows a check {}",
                tier.name(),
                Limits::new(settings, probed.scratch())
            )),
        },
        Err(_) if settings.tier.is_some() => {
            item("the tier that your config names does not work").but(State::Problem, unset)
        }
        Err(_) => item("no tier works").but(
            State::Problem,
            "Mend one as above, or pass --sandbox none to run checks with all your rights.\n\
             On Windows, use WSL 2.",
        ),
    }
}

fn fix_for_tier(tier: Tier, kernel: Kernel<'_>) -> String {
    let is = |name: &str, value: &str| {
        kernel(&format!("/proc/sys/{name}")).is_some_and(|text| text.trim() == value)
    };
    let release = kernel("/proc/sys/kernel/osrelease").unwrap_or_default();
    let in_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|file| kernel(file).is_some());
    match tier {
        Tier::Seatbelt => "It needs /usr/bin/sandbox-exec, and cannot start inside another sandbox.".to_owned(),
        _ if release.contains("Microsoft") => {
            "This is WSL 1, which has no Linux kernel. In Windows, run: wsl --set-version DISTRIBUTION 2".to_owned()
        }
        Tier::Landlock => "It needs Linux 6.2 or later with `landlock` in the `lsm=` boot option, \
                           and in a container, Docker 23 or later."
            .to_owned(),
        _ if in_container => "Containers refuse user namespaces. The `landlock` tier stands in for them.".to_owned(),
        _ if is("kernel/apparmor_restrict_unprivileged_userns", "1") => {
            let binary = text::path_to_text(&sandbox::binary().unwrap_or_default());
            format!(
                "AppArmor keeps user namespaces from programs without a profile, as on Ubuntu 24.04.\n\
                 Save this as /etc/apparmor.d/patch-desk:\n\n{}\n\
                 Then run: sudo apparmor_parser -r /etc/apparmor.d/patch-desk",
                APPARMOR.replace("@BINARY@", &binary)
            )
        }
        _ if is("kernel/unprivileged_userns_clone", "0") => "Run: sudo sysctl kernel.unprivileged_userns_clone=1".to_owned(),
        _ if is("user/max_user_namespaces", "0") => "Run: sudo sysctl user.max_user_namespaces=15000".to_owned(),
        _ => "It needs Linux 5.12 or later with user namespaces and overlayfs, and PATCH_DESK_HOME \
              or TMPDIR on a local file system."
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fix_follows_from_what_refuses() {
        let with = |name: &str, value: &str| {
            fix_for_tier(Tier::Namespaces, &|path| {
                path.ends_with(name).then(|| format!("{value}\n"))
            })
        };
        let ubuntu = with("apparmor_restrict_unprivileged_userns", "1");
        let binary = sandbox::binary().unwrap();
        assert!(ubuntu.contains(&format!("profile patch-desk \"{}\"", binary.display())));
        assert!(ubuntu.contains("userns,") && ubuntu.contains("apparmor_parser -r"));
        assert!(with("osrelease", "4.4.0-19041-Microsoft").contains("wsl --set-version"));
        assert!(!with("osrelease", "6.6.87.2-microsoft-standard-WSL2").contains("WSL 1"));
        assert!(with("max_user_namespaces", "0").contains("sysctl user.max_user_namespaces"));
    }
}
