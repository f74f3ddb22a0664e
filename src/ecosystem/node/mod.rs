//! JavaScript and TypeScript projects.
//!
//! The command is the script of `package.json` that runs the tests and little else. `NODE_OPTIONS`
//! loads a hook into every Node process, which waits for jest, vitest, mocha or tape. Node's own
//! runner gets a second reporter from a shim.

#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;

use serde_json::Value;

use super::detect::quote;
use super::format::tap;
use super::runners::read_untrusted;
use super::{
    Ecosystem, Embedded, Env, Folder, Hooks, Job, Ran, ReadFile, Reports, Results, Suite, embed,
};
use crate::util::text::words::listed;

/// Names that projects give to a script that only tests, most exact first.
const TESTS_ONLY: &str = "tests-only test-only test:only test:unit test-unit unit test:run test:js";
/// Steps that check something other than behaviour, or need a network.
const CHORES: &str = "lint eslint tslint jshint oxlint biome standard semistandard xo prettier format \
    eclint evalmd readme audit aud nsp snyk codecov coveralls install licensee";
const RUNNERS: &str = "jest vitest mocha _mocha tape tap ava uvu node";

pub struct Node;

impl Ecosystem for Node {
    fn embedded(&self) -> Embedded {
        embed![
            "bin/node",
            "jest.cjs",
            "mocha.cjs",
            "node-reporter.cjs",
            "preload.cjs",
            "report.cjs",
            "vitest-reporter.mjs",
            "vitest.cjs"
        ]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let manifest: Value = serde_json::from_str(&folder.text("package.json")?).ok()?;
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

    fn hook(&self, hooks: &mut Hooks<'_>) -> io::Result<()> {
        let preload = format!("--require \"{}/node/preload.cjs\"", hooks.exchange);
        hooks.append_option("NODE_OPTIONS", &preload);
        Ok(())
    }

    fn narrow(&self, job: &Job<'_>) -> Option<String> {
        job.files_to_rerun()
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

    let steps: Vec<&str> = [script("pretest"), Some(test), script("posttest")]
        .into_iter()
        .flatten()
        .flat_map(|text| text.split("&&").map(str::trim))
        .collect();
    let kept: Vec<&str> = steps.iter().copied().filter(|step| !is_chore(step, manifest)).collect();
    if kept.len() == steps.len() || kept.is_empty() {
        return Some(format!("{manager} test"));
    }
    // The script is only taken apart when that cannot change what its steps mean.
    if steps.iter().any(|step| {
        step.contains(['(', ';', '`']) || step.contains("||") || shlex::split(step).is_none()
    }) {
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
        None => format!("export PATH=\"$PWD/node_modules/.bin:$PATH\"; {rest}"),
    })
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

/// Whether the program or script that a step runs is one of [`CHORES`], and no test.
fn is_chore(step: &str, manifest: &Value) -> bool {
    let launchers = ["npm", "pnpm", "yarn", "npx", "run", "run-script", "exec"];
    let mut words = step.split_whitespace().filter(|word| !launchers.contains(word));
    let named = |word: &&str| !word.starts_with('-') && !word.starts_with("npm@");
    let Some(name) = words.find(named) else { return false };
    // A script called `test:format` may well test a formatter.
    let script = manifest["scripts"][name].as_str().unwrap_or_default();
    let mut words = step.split_whitespace().chain(script.split_whitespace());
    name.split([':', '-', '@']).any(|part| listed(CHORES, part))
        && !words.any(|word| listed(RUNNERS, word))
}

/// With no script: the workspaces' scripts, a runner among the dependencies, or Node's own.
fn unscripted(folder: &Folder<'_, '_>, manifest: &Value) -> Option<String> {
    let members_test = || {
        let members = folder.contents().filter(|path| path.ends_with("/package.json"));
        (members.filter_map(|path| serde_json::from_str::<Value>(&folder.text(path)?).ok())).any(
            |member| member["scripts"]["test"].as_str().is_some_and(|test| !is_placeholder(test)),
        )
    };
    if folder.has("pnpm-workspace.yaml") && folder.is_installed("pnpm") && members_test() {
        return Some("pnpm --recursive --no-bail --workspace-concurrency=1 run test".to_owned());
    }
    if !manifest["workspaces"].is_null() && members_test() {
        return Some("npm test --workspaces --if-present".to_owned());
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
