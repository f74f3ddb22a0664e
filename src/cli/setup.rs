//! Implements `init`, `trust`, `completions` and `licenses`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use clap::CommandFactory;
use color_eyre::eyre::WrapErr;
use serde_json::json;

use super::args::Cli;
use super::context::Context;
use super::{Code, Outcome};
use crate::change::workspace::{Change, Repo};
use crate::config::{CommandLine, ConfigFile, Layer, REPO_FILE, Settings, Trust};
use crate::ecosystem::detect::{Detected, Gate};
use crate::util::text::{self, words};
use crate::{console, host};

pub fn init(context: &Context, folder: &Path, test: Option<String>) -> Outcome {
    let scan = Repo::open(folder)?.scan(&Change::NONE, &[], &[])?;
    let file = scan.repo.root.join(REPO_FILE);
    if file.symlink_metadata().is_ok() {
        return Err(
            format!("{} is there already; edit it, or delete it first", file.display()).into()
        );
    }
    let from_root = |Detected { command, dir, .. }: Detected| match dir.as_str() {
        "" => command,
        dir => format!("cd {} && {command}", words::shell_word(dir)),
    };
    let (command, checks) = match test.filter(|command| !command.trim().is_empty()) {
        Some(command) => (command, BTreeMap::new()),
        None => {
            let Gate { tests, checks } = host::detect_gate(&scan, &context.machine.env)?;
            (from_root(tests), checks.into_iter().map(|(name, it)| (name, from_root(it))).collect())
        }
    };
    let checked = CommandLine::Shell(command.clone()).check_spaces();
    checked.map_err(|problem| format!("the test command {problem}"))?;
    let quoted = toml::Value::String(command.clone()).to_string();
    let mut content = include_str!("../../assets/init.toml").replace("\"TESTS\"", &quoted);
    if !checks.is_empty() {
        content = content
            .replace("# lint = \"make lint\"\n", &toml::to_string(&checks).unwrap_or_default());
    }
    let others: String =
        checks.iter().map(|(name, line)| format!("\nThe check `{name}`: {line}")).collect();
    let written =
        File::create_new(&file).and_then(|mut created| created.write_all(content.as_bytes()));
    written.wrap_err_with(|| format!("cannot write {}", file.display()))?;
    let message = format!(
        "Wrote {}, with the test command: {command}{others}\nCommit the file: Patch Desk reads it from the base, never from a patch.",
        file.display()
    );
    let line = json!({ "type": "initialized", "file": text::path_to_text(&file), "tests": command, "checks": checks });
    context.output.say(&message, &line);
    Ok(Code::Success)
}

pub fn trust(context: &Context, folder: &Path, revoke: bool) -> Outcome {
    let root = Repo::open(folder)?.root;
    let (file, trust) = (root.join(REPO_FILE), Trust::of(&root, &context.machine.data));
    let name = file.display().to_string();
    if revoke {
        let had = trust.revoke().wrap_err("cannot revoke the trust")?;
        let message =
            format!("{name} {}.", if had { "is no longer trusted" } else { "was not trusted" });
        context.output.say(&message, &json!({ "type": "trust", "file": name, "trusted": false }));
        return Ok(Code::Success);
    }
    if file.exists() {
        // The shared reader refuses a huge file without reading all of it.
        text::read_text(&file)?;
    }
    let bytes = fs::read(&file)
        .wrap_err_with(|| format!("there is nothing to trust: cannot read {name}"))?;
    let source = text::decode(&bytes).map_err(|problem| format!("{name}: {problem}"))?;
    let layer =
        Layer { origin: name.clone(), file: ConfigFile::parse(&name, &source)?, trusted: false };
    let loosened = Settings::merge(vec![layer])?.ignored;
    trust.grant(&bytes).wrap_err("cannot record the trust")?;
    let effect = if loosened.is_empty() {
        "It loosens nothing.".to_owned()
    } else {
        format!("These now count: {}.", loosened.join(", "))
    };
    let line = json!({ "type": "trust", "file": name, "trusted": true, "sha256": text::sha256(&bytes), "loosens": loosened });
    context.output.say(&format!("Trusted {name}, until it changes. {effect}"), &line);
    Ok(Code::Success)
}

pub fn completion_script(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "patch-desk", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn completions(context: &Context, shell: clap_complete::Shell) -> Outcome {
    let script = completion_script(shell);
    context.output.say(script.trim_end(), &json!({ "shell": shell.to_string(), "script": script }));
    Ok(Code::Success)
}

pub fn licenses(context: &Context) -> Outcome {
    let notices = console::acknowledgements().replace('\r', "");
    context.output.say(notices.trim_end(), &json!({ "licenses": notices }));
    Ok(Code::Success)
}
