//! In the tiers that copy, a check tests the copy. The working tree holds the fix here, so a check
//! that strays there passes in `base` too, and nothing is verified.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::{Case, PYTHON};
use crate::require;
use crate::support::{Desk, Running, fingerprint, is_met, which};

const IMPORT: &str = "-c 'import app; assert app.FIXED'";

fn copying(files: &[(&str, &str)]) -> impl Iterator<Item = Case> {
    let tiers = ["landlock", "none"].into_iter().filter(|&tier| tier == "none" || is_met(tier));
    tiers.map(move |tier| {
        let desk =
            Desk::with(&[files, &[(".gitignore", ".venv\nnode_modules\n__pycache__\n")]].concat());
        Case { desk, tier, as_nobody: false }
    })
}

fn python_project() -> impl Iterator<Item = Case> {
    copying(&[("lib/app/__init__.py", "FIXED = False\n")])
        .inspect(|case| case.desk.write("lib/app/__init__.py", "FIXED = True\n"))
}

/// Makes an environment, too large to be copied whole, with these files installed.
fn environment(case: &Case, folder: &str, files: &[(&str, String)]) -> String {
    let at = case.at(folder);
    let made = case.desk.program(PYTHON).args(["-m", "venv", "--without-pip"]).arg(&at).status();
    assert!(made.unwrap().success());
    let site =
        fs::read_dir(at.join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages");
    (0..120).for_each(|number| fs::create_dir(site.join(format!("p{number}"))).unwrap());
    files.iter().for_each(|(name, text)| fs::write(site.join(name), text).unwrap());
    at.join("bin/python").display().to_string()
}

#[test]
fn an_editable_install_follows_the_copy_by_whichever_name_it_knows_the_repository() {
    require!(PYTHON);
    for folder in ["repo/.venv", "outside"] {
        for case in python_project() {
            symlink("repo", case.at("alias")).unwrap();
            let python = environment(
                &case,
                folder,
                &[("app.pth", format!("{}\n", case.at("alias/lib").display()))],
            );
            let before = fingerprint(&case.at(folder));
            Running::spawn(&mut case.command(&format!("{python} {IMPORT}")))
                .finish()
                .is("verified");
            assert!(before == fingerprint(&case.at(folder)));
        }
    }
}

#[test]
fn an_outside_finder_is_overtaken_or_else_refused() {
    require!(PYTHON);
    for name in ["app", "renamed"] {
        for case in python_project() {
            let mapping = format!(
                "MAPPING: dict[str, str] = {{'{name}': '{}'}}\n",
                case.at("repo/lib/app").display()
            );
            let python = environment(&case, "outside", &[("__editable___app_finder.py", mapping)]);
            let ran = Running::spawn(&mut case.command(&format!("{python} {IMPORT}"))).finish();
            if name == "app" {
                ran.is("verified");
            } else {
                assert_eq!(ran.code, 2);
                assert!(ran.text("review.md").contains("cannot be pointed at a copy"));
            }
        }
    }
}

#[test]
fn a_workspace_link_follows_the_copy_even_from_another_package() {
    require!("node");
    for absolute in [false, true] {
        for case in copying(&[("packages/lib/index.js", "exports.fixed = false\n")]) {
            case.desk.write("packages/lib/index.js", "exports.fixed = true\n");
            for number in 0..120 {
                case.desk.write(
                    &format!("node_modules/p{number}/index.js"),
                    "module.exports = require('@own/lib')",
                );
            }
            let target =
                if absolute { case.at("repo/packages/lib") } else { "../../packages/lib".into() };
            fs::create_dir(case.at("repo/node_modules/@own")).unwrap();
            symlink(target, case.at("repo/node_modules/@own/lib")).unwrap();
            let test = "node -e 'process.exit(require(`p1`).fixed ? 0 : 1)'";
            case.desk.run(&["verify", "--test", test, "--sandbox", case.tier]).is("verified");
        }
    }
}

#[test]
fn installed_packages_are_linked_only_where_they_cannot_be_written() {
    for case in copying(&[("state", "broken\n")]) {
        case.desk.write("state", "fixed\n");
        (0..120).for_each(|number| {
            case.desk.write(&format!("node_modules/p{number}/file"), "original")
        });
        let before = fingerprint(&case.desk.repo);
        let kind = if case.tier == "none" { "! -L" } else { "-L" };
        let test = format!(
            "grep original node_modules/p1/file && test {kind} node_modules/p1 || exit 1; \
             echo changed | tee node_modules/p1/file; grep fixed state"
        );
        Running::spawn(&mut case.command(&test)).finish().is("verified");
        assert!(before == fingerprint(&case.desk.repo));
    }
}

/// In each tier, a repository with `bug`, and a worktree at `place` where `fix` replaces it.
fn worktrees(place: &str, bug: (&str, &str), fix: &str) -> impl Iterator<Item = (Case, PathBuf)> {
    let tiers = ["namespaces", "landlock", "none"].into_iter();
    tiers.filter(|&tier| tier == "none" || is_met(tier)).map(move |tier| {
        let desk = Desk::with(&[bug, (".gitignore", ".venv/\n.worktrees/\nnode_modules/\n")]);
        let linked = desk.root.join(place);
        desk.git(&["worktree", "add", "--detach", linked.to_str().unwrap()]);
        fs::write(linked.join(bug.0), fix).unwrap();
        (Case { desk, tier, as_nobody: false }, linked)
    })
}

#[test]
fn an_environment_that_is_shared_with_another_worktree_tests_this_one() {
    require!(PYTHON);
    for place in ["linked", "repo/.worktrees/linked"] {
        let bug = ("lib/app/__init__.py", "FIXED = False\n");
        for (case, linked) in worktrees(place, bug, "FIXED = True\n") {
            let installed = [("app.pth", format!("{}\n", case.at("repo/lib").display()))];
            let python = environment(&case, "repo/.venv", &installed);
            let verifies = |python: &str| {
                let mut command = case.command(&format!("{python} {IMPORT}"));
                Running::spawn(command.current_dir(&linked)).finish().is("verified");
            };
            verifies(&python);
            symlink(case.at("repo/.venv"), linked.join(".venv")).unwrap();
            verifies(".venv/bin/python");
        }
    }
}

#[test]
fn a_worktree_that_uses_anothers_packages_reaches_its_own_workspace_through_them() {
    require!("node");
    let script = "fs.mkdirSync('node_modules/.vite-temp', { recursive: true }); require('insist')(require('app') === true)";
    let test = format!("{} -e \"{script}\"", which("node").unwrap().display());
    for place in ["linked", "repo/.worktrees/linked"] {
        let bug = ("app/index.js", "module.exports = false;\n");
        for (case, linked) in worktrees(place, bug, "module.exports = true;\n") {
            let modules = case.at("repo/node_modules");
            case.desk.write("node_modules/insist/index.js", "module.exports = require('assert');");
            symlink("../app", modules.join("app")).unwrap();
            if place == "linked" {
                symlink(&modules, linked.join("node_modules")).unwrap();
            }
            case.desk.write("node_modules/.env", "");
            let hidden = format!(
                "! cat node_modules/.env 2>/dev/null && ! (cd {} && cat .env) 2>/dev/null",
                modules.display()
            );
            let test =
                if case.tier == "none" { test.clone() } else { format!("{hidden} && {test}") };
            let before = fingerprint(&modules);
            Running::spawn(case.command(&test).current_dir(&linked)).finish().is("verified");
            assert!(before == fingerprint(&modules));
        }
    }
}
