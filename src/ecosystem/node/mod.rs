//! JavaScript and TypeScript projects.
//!
//! The command is the script of `package.json` that runs the tests and little else. `NODE_OPTIONS`
//! loads a hook into every Node process, which waits for jest, vitest, mocha or tape. Node's own
//! runner gets a second reporter from a shim.

#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;

use super::detect::quote;
use super::format::tap;
use super::gate::{self, WITH_PACKAGES};
use super::runners::read_untrusted;
use super::{
    Ecosystem, Embedded, Env, Folder, Hooks, Job, Ran, ReadFile, Reports, Results, Suite, embed,
};
use crate::language::JAVASCRIPT;
use crate::util::pattern::{Pattern, pattern};
use crate::util::text::{base_name, words::listed};

/// Names that projects give to a script that only tests, most exact first.
const TESTS_ONLY: &str = "tests-only test-only test:only test:unit test-unit unit test:run test:js";
/// Steps that are neither tests nor checks of the code, and mostly need a network.
const ERRANDS: &str = "evalmd readme audit aud nsp snyk codecov coveralls install licensee";

pub struct Node;

impl Ecosystem for Node {
    fn embedded(&self) -> Embedded {
        embed![
            "bin/node",
            "jest.cjs",
            "loaded.cjs",
            "mocha.cjs",
            "node-reporter.cjs",
            "preload.cjs",
            "report.cjs",
            "vitest-reporter.mjs",
            "vitest.cjs"
        ]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let manifest = read_manifest(folder)?;
        let manager = manager(folder, &manifest);
        let installed = folder.upwards().any(|(above, _)| {
            above.on_disk("node_modules").is_dir() || above.on_disk(".pnp.cjs").is_file()
        });
        let command = scripted(&manifest, manager).or_else(|| unscripted(folder, &manifest))?;
        let needs_packages =
            ["dependencies", "devDependencies"].iter().any(|key| manifest[key].is_object());
        let ready = folder.is_installed("node") && (installed || !needs_packages);
        Some(Suite::new("package.json", command, ready))
    }

    fn may_miss(&self, folder: &Folder<'_, '_>, inner: &str) -> bool {
        let has_script = |text: String| {
            serde_json::from_str(&text).is_ok_and(|it: Value| scripted(&it, "npm").is_some())
        };
        let manifest = read_manifest(folder).unwrap_or_default();
        manifest["workspaces"].is_null()
            && !folder.has("pnpm-workspace.yaml")
            && folder.text(&format!("{inner}/package.json")).is_some_and(has_script)
    }

    fn gate(&self, folder: &Folder<'_, '_>, tests: &str) -> Vec<(String, String)> {
        let manifest = read_manifest(folder).unwrap_or_default();
        let (manager, test) = (manager(folder, &manifest), test_script(&manifest));
        let mut checks =
            Checks { manifest: &manifest, manager, before: Vec::new(), found: Vec::new() };
        let is_whole = tests == format!("{manager} test");
        for step in gate::split(&test).into_iter().flatten().filter(|_| !is_whole) {
            if is_check(step, &manifest) {
                checks.add(step, 0);
            } else if gate::name_of(step)
                .is_some_and(|name| name.contains("build") || name == "tsc")
            {
                checks.before.push(step);
            }
        }
        checks.before.clear();
        let scripts =
            Vec::from_iter(manifest["scripts"].as_object().into_iter().flat_map(|it| it.keys()));
        // A script such as `lint:css` is most often a part of `lint`.
        let is_own = |name: &&str| {
            let whole = name.split(':').next().unwrap_or(name);
            gate::is_check_name(name)
                && !(gate::is_check_name(whole)
                    && scripts.iter().any(|it| *it == whole && whole != *name))
        };
        let names = gate::CHECK_NAMES
            .split_whitespace()
            .chain(scripts.iter().map(|it| it.as_str()).filter(is_own));
        for name in
            names.chain(["check", "tsc"]).unique().filter(|name| !(is_whole && test.contains(name)))
        {
            let step = format!("{manager} run {name}");
            if manifest["scripts"][name].is_string() && is_check(&step, &manifest) {
                checks.add(&step, 0);
            } else if let Some(command) =
                in_members(folder, &manifest, name).filter(|_| gate::is_check_name(name))
            {
                checks.found.push((name.to_owned(), command));
            }
        }
        checks
            .found
            .into_iter()
            .unique_by(|(_, command)| command.rsplit("&& ").next().map(str::to_owned))
            .collect()
    }

    fn hook(&self, hooks: &mut Hooks<'_>) -> io::Result<()> {
        let preload = format!("--require \"{}/node/preload.cjs\"", hooks.exchange);
        hooks.append_option("NODE_OPTIONS", &preload);
        Ok(())
    }

    fn narrow(&self, job: &Job<'_>) -> Option<String> {
        job.files_to_rerun()
    }

    fn stays_loaded(&self, line: &str, mutated: &[&str]) -> bool {
        let only_launches =
            |word: &&str| word.contains('=') || listed("env cross-env npx pnpm yarn exec", word);
        line.split_whitespace().find(|word| !only_launches(word)).map(base_name) == Some("vitest")
            && mutated.iter().all(|path| JAVASCRIPT.owns(path))
    }

    fn read(&self, reports: &Reports, _ran: &Ran<'_>) -> Vec<Results> {
        reports.of("tape").flat_map(|stream| tap::parse_tape(&stream)).collect()
    }

    fn installed(&self, package: &str, folders: &[PathBuf], _env: &Env) -> Option<String> {
        let manifests = folders.iter().map(|folder| folder.join(package).join("package.json"));
        let text =
            manifests.filter(|_| !package.contains("..")).find_map(|path| read_untrusted(&path))?;
        Some(serde_json::from_str::<Value>(&text).ok()?["version"].as_str()?.to_owned())
    }

    fn scripts(&self, words: &[&str], read: ReadFile<'_>) -> Vec<String> {
        let runs = |word: &&str| listed("npm pnpm yarn bun run-s run-p npm-run-all", word);
        let Some(at) = words.iter().position(runs) else { return Vec::new() };
        let manifest = read("package.json").unwrap_or_default();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
        let names = words[at + 1..].iter().take_while(|word| **word != "--");
        let names = names.flat_map(|name| ["pre", "", "post"].map(|when| format!("{when}{name}")));
        names.filter_map(|name| Some(manifest["scripts"][name].as_str()?.to_owned())).collect()
    }
}

/// Reads `package.json`. Where TypeScript is set to build nothing, its scripts are made to say so.
fn read_manifest(folder: &Folder<'_, '_>) -> Option<Value> {
    static NO_EMIT: Pattern = pattern!(r#"(?m)^[^/\n]*"noEmit"\s*:\s*true"#);
    let mut manifest: Value = serde_json::from_str(&folder.text("package.json")?).ok()?;
    let builds_nothing = folder.text("tsconfig.json").is_some_and(|text| NO_EMIT.is_match(&text));
    let scripts =
        manifest.get_mut("scripts").and_then(Value::as_object_mut).filter(|_| builds_nothing);
    for script in scripts.into_iter().flat_map(|scripts| scripts.values_mut()) {
        let steps = script.as_str().unwrap_or_default().split(" && ");
        *script =
            steps.map(|step| if step == "tsc" { "tsc --noEmit" } else { step }).join(" && ").into();
    }
    Some(manifest)
}

/// The one that the project uses, if it is installed. npm can run the scripts of the others.
fn manager(folder: &Folder<'_, '_>, manifest: &Value) -> &'static str {
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")]
        .into_iter()
        .find(|(name, lock)| {
            (declared.starts_with(name) || folder.upwards().any(|(above, _)| above.has(lock)))
                && folder.is_installed(name)
        })
        .map_or("npm", |(name, _)| name)
}

fn scripted(manifest: &Value, manager: &str) -> Option<String> {
    let script =
        |name: &str| manifest["scripts"][name].as_str().filter(|text| !is_placeholder(text));
    let tests_only = TESTS_ONLY.split(' ').find(|name| script(name).is_some());
    let run = |name: &str| format!("{manager} run {}", quote(name));
    let Some(test) = script("test") else { return tests_only.map(run) };

    let whole = test_script(manifest);
    let steps = gate::split(&whole).unwrap_or_default();
    let is_chore = |step: &&str| is_check(step, manifest) || is_errand(step, manifest);
    let kept: Vec<&str> = steps.iter().copied().filter(|step| !is_chore(step)).collect();
    if kept.len() == steps.len() || kept.is_empty() {
        return Some(format!("{manager} test"));
    }
    let rest = kept.join(" && ");
    let scripts = manifest["scripts"].as_object().into_iter().flatten();
    let same = scripts.into_iter().find(|(name, text)| *name != "test" && **text == *rest);
    Some(match same {
        Some((name, _)) => run(name),
        None if kept.iter().all(|step| runs_script(step)) => rest,
        None if rest == test => "npm test --ignore-scripts".to_owned(),
        None if rest.contains("npm_") => format!("{manager} test"),
        None => format!("{WITH_PACKAGES}{rest}"),
    })
}

/// All that `npm test` runs, as one line.
fn test_script(manifest: &Value) -> String {
    ["pretest", "test", "posttest"]
        .iter()
        .filter_map(|name| manifest["scripts"][name].as_str())
        .join(" && ")
}

/// Gathers a project's checks, one for each tool, so that no tool's old complaint hides another's.
struct Checks<'a> {
    manifest: &'a Value,
    manager: &'a str,
    /// The steps that build what a check may need.
    before: Vec<&'a str>,
    found: Vec<(String, String)>,
}

impl Checks<'_> {
    fn add(&mut self, step: &str, depth: usize) {
        let name = gate::name_of(step).unwrap_or_default();
        let script = self.manifest["scripts"][name].as_str().filter(|_| runs_script(step));
        match script.and_then(gate::split).filter(|steps| steps.len() > 1 && depth < 8) {
            Some(steps) if steps.iter().all(|it| is_check(it, self.manifest)) => {
                steps.iter().for_each(|step| self.add(step, depth + 1));
            }
            _ if gate::ends(step) && script.is_none_or(gate::ends) => {
                let is_plain = script.is_some() && step.ends_with(name);
                let own = if is_plain {
                    format!("{} run {}", self.manager, quote(name))
                } else {
                    step.to_owned()
                };
                let line = self.before.iter().copied().chain([&*own]).join(" && ");
                let start = if is_plain && self.before.is_empty() { "" } else { WITH_PACKAGES };
                self.found.push((name.to_owned(), format!("{start}{line}")));
            }
            _ => {}
        }
    }
}

fn runs_script(step: &str) -> bool {
    ["npm run ", "pnpm ", "yarn "].iter().any(|start| step.starts_with(start))
}

fn is_placeholder(script: &str) -> bool {
    let idle = |step: &str| {
        matches!(step.split_whitespace().next(), None | Some("echo" | "exit" | "true"))
    };
    script.split(['&', ';']).all(idle)
}

/// The text of the script that a step runs, or nothing.
fn script_of<'a>(step: &str, manifest: &'a Value) -> &'a str {
    gate::name_of(step).and_then(|name| manifest["scripts"][name].as_str()).unwrap_or_default()
}

fn is_check(step: &str, manifest: &Value) -> bool {
    let script = script_of(step, manifest);
    let only_checks = !script.is_empty() && script.split("&&").all(gate::is_check);
    (gate::is_check(step) || only_checks) && !gate::runs_tests(script)
}

fn is_errand(step: &str, manifest: &Value) -> bool {
    let mut parts = gate::name_of(step).unwrap_or_default().split([':', '-', '@']);
    parts.any(|part| listed(ERRANDS, part))
        && !gate::runs_tests(&format!("{step} {}", script_of(step, manifest)))
}

/// The command that runs a script in each member of a workspace that has it, if any does.
fn in_members(folder: &Folder<'_, '_>, manifest: &Value, name: &str) -> Option<String> {
    let command = if folder.has("pnpm-workspace.yaml") && folder.is_installed("pnpm") {
        format!("pnpm --recursive --no-bail --workspace-concurrency=1 run {name}")
    } else if !manifest["workspaces"].is_null() {
        format!("npm {}{name} --workspaces --if-present", if name == "test" { "" } else { "run " })
    } else {
        return None;
    };
    let members = folder.contents().filter(|path| path.ends_with("/package.json"));
    let mut members =
        members.filter_map(|path| serde_json::from_str::<Value>(&folder.text(path)?).ok());
    let has_it =
        |member: Value| member["scripts"][name].as_str().is_some_and(|it| !is_placeholder(it));
    members.any(has_it).then_some(command)
}

/// With no script: the workspaces' scripts, a runner among the dependencies, or Node's own.
fn unscripted(folder: &Folder<'_, '_>, manifest: &Value) -> Option<String> {
    if let Some(command) = in_members(folder, manifest, "test") {
        return Some(command);
    }
    let depends = |name: &&str| !manifest["devDependencies"][*name].is_null();
    if let Some(runner) = ["vitest", "jest", "mocha"].into_iter().find(depends) {
        return Some(format!("npx --no {runner}"));
    }
    let tests =
        folder.contents().filter(|path| path.contains("test") && folder.is_source("node", path));
    let mut texts = tests.take(50).filter_map(|path| folder.text(path));
    texts.any(|text| text.contains("node:test")).then(|| "node --test".to_owned())
}
