//! Ignored files: installed dependencies, generated sources and build output.

use std::os::unix::fs::symlink;

use super::*;
use crate::require;

#[test]
fn checks_import_the_patched_code_through_an_editable_install() {
    require!("sandbox", "python3");
    let test = "import unittest, greet\nclass Greet(unittest.TestCase):\n    \
                def test_word(self):\n        self.assertEqual(greet.WORD, 'hello')\n";
    let desk = Desk::with(&[
        (".gitignore", ".venv/\n*.egg-info/\n"),
        ("pyproject.toml", "[project]\nname = 'greet'\nversion = '1'\n"),
        ("src/greet/__init__.py", "WORD = 'howdy'\n"),
        ("tests/test_greet.py", test),
    ]);
    let run = |program: &str, arguments: &str| {
        let mut command = desk.program(program);
        command.envs(std::env::vars().filter(|(name, _)| name.starts_with("PIP_")));
        command.args(arguments.split(' ')).output().unwrap().status.success()
    };
    let installed = run("python3", "-m venv --without-pip .venv")
        && run("python3", "-m pip --python .venv/bin/python install --retries 0 -e .");
    if !installed {
        require!("pip with a package index");
    }
    // The same size, and bytecode from the same second.
    assert!(run(".venv/bin/python", "-c __import__('greet')"));
    let patch = "--- a/src/greet/__init__.py\n+++ b/src/greet/__init__.py\n\
                 @@ -1 +1 @@\n-WORD = 'howdy'\n+WORD = 'hello'\n";
    let (patch, test) =
        (desk.file("fix.diff", patch), ".venv/bin/python -m unittest discover tests");
    let ran =
        leaving_alone(&desk.repo, || desk.run(&["verify", "--patch", &patch, "--test", test]));
    has(&ran.is("verified").last()["fail_to_pass"], "test_word");
}

#[test]
fn checks_load_the_patched_package_through_a_workspace_link() {
    require!("sandbox");
    for (packages, absolute) in [(0, false), (150, true)] {
        let desk = bug_with(&[
            (".gitignore", "node_modules/\n"),
            ("tests/run.sh", "sh node_modules/lib/greet.sh | grep -q hello\n"),
        ]);
        (0..=packages).for_each(|n| desk.write(&format!("node_modules/p{n}/index.js"), ""));
        let target = if absolute { desk.repo.join("src") } else { "../src".into() };
        symlink(target, desk.repo.join("node_modules/lib")).unwrap();
        play(&desk, &then_repair(&[])).is("verified");
    }
}

#[test]
fn ignored_files_show_through_and_writes_to_them_vanish() {
    require!("sandbox");
    let desk = bug_with(&[(".gitignore", "_version.py\ndist/\nnode_modules/\n")]);
    (0..150).for_each(|n| desk.write(&format!("node_modules/p{n}/index.js"), ""));
    desk.write("src/_version.py", "1\n");
    desk.write("dist/old/out.js", "");
    desk.write("src/greet.sh", FIXED);
    assert!(desk.program("mkfifo").arg("dist/pipe").status().unwrap().success());
    let spoil = "grep -x 1 src/_version.py && echo 2 > src/_version.py && rm -r dist node_modules/p7 \
                 && touch node_modules/new litter && echo x >> tests/run.sh && sed -i.bak '$d' tests/run.sh";
    let ran = leaving_alone(&desk.repo, || verify_after(&desk, spoil)).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh"]);
}

#[test]
fn agent_tools_never_read_ignored_files() {
    require!("sandbox");
    let desk = bug_with(&[(".gitignore", "*.log\n")]);
    desk.write("build.log", "PRIVATE\n");
    let search = call("search", serde_json::json!({ "pattern": "PRIV" }));
    let ran = play(&desk, &then_repair(&[read("build.log"), write("new.log", ""), search]));
    let told = texts(&ran, "tool_completed", "output");
    told[..2].iter().for_each(|output| has(output, "is ignored"));
    assert_eq!(told[2], "No matches.");
}

#[test]
fn a_patch_cannot_hide_its_fix_behind_an_ignore_file_of_its_own() {
    require!("sandbox");
    for (ignore_file, rule) in [(".gitignore", "lib/\n"), ("lib/.gitignore", "*\n")] {
        let desk = Desk::with_bug();
        desk.write("src/greet.sh", "sh lib/real.sh\n");
        desk.write("lib/real.sh", FIXED);
        desk.write(ignore_file, rule);
        let ran = verify(&desk).is("needs-review");
        assert_eq!(changed(&ran), [ignore_file, "lib/real.sh", "src/greet.sh"]);
    }
}

#[test]
fn caches_and_older_folders_that_ignore_themselves_are_no_part_of_the_patch() {
    require!("sandbox");
    let desk = fixed();
    desk.write("htmlcov/.gitignore", "# Created by coverage.py\n*\n");
    desk.write(".hypothesis/.gitignore", "*\n");
    desk.write("env/pyvenv.cfg", "");
    desk.write("notes/.gitignore", "*\n");
    let older = std::fs::File::open(desk.repo.join("notes/.gitignore")).unwrap();
    older.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(changed(&verify(&desk).is("verified")), ["src/greet.sh"]);
}

#[test]
fn a_build_in_the_working_tree_during_a_run_is_never_taken_for_a_views_own() {
    require!("sandbox");
    let build = "[ target/greet -nt src/greet.sh ] || cp src/greet.sh target/greet\n\
                 sh target/greet | grep -q hello\n";
    let desk = bug_with(&[(".gitignore", "target/\n"), ("tests/run.sh", build)]);
    (0..150).for_each(|n| desk.write(&format!("target/deps/{n}"), ""));
    let mut turns = then_repair(&[read("tests/run.sh")]);
    turns.insert(
        1,
        write("tests/run.sh", &format!("{build}# A new view, to run after the build.\n")),
    );
    let (turns, built) = (std::sync::Mutex::new(turns.into_iter()), desk.repo.join("target/greet"));
    let server = ModelServer::answering(move |_| {
        _ = std::fs::remove_file(&built);
        std::fs::write(&built, FIXED).unwrap();
        turns.lock().unwrap().next().unwrap()
    });
    // With the user's binary, `repro` would pass and nothing would be reproduced.
    start_model(&desk, &server, TEST).finish().is("verified");
}
