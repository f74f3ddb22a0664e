//! What a check can read and write.

use std::os::unix::process::CommandExt;

use super::{NOBODY, PYTHON, assert_says, cases, output};
use crate::require;
use crate::support::fingerprint;

#[test]
fn nothing_outside_changes() {
    for case in cases() {
        for number in 0..120 {
            case.desk.write(&format!("node_modules/p{number}/index.js"), "original");
        }
        case.desk.write("dist/out.js", "original");
        case.desk.file("outside/canary", "original");
        case.desk.file("home/.local/lib/tool", "original");
        let mut command = case.shell(
            r#"grep -q original node_modules/p1/index.js && echo read-installed
            for file in $ROOT/outside/canary $ROOT/home/.local/lib/tool ~/.local/lib/tool \
                $ROOT/repo/dist/out.js $ROOT/repo/node_modules/p1/index.js node_modules/p2/index.js
            do
                ln -s $file link; ln $file hard
                for name in $file link hard; do
                    echo changed >> $name; truncate -s 0 $name; chmod 777 $name
                    touch -d 2001-01-01 $name; chmod 777 /proc/self/fd/3 3< $name
                done
                touch $file.new; chmod 700 ${file%/*}; mv $file moved; rm -f $file link hard moved
            done 2> /dev/null
            rm -rf dist && mkdir dist && echo remade-dist
            rm -rf node_modules/p3 && ! test -e node_modules/p3 && echo removed-package
            for own in own ~/own ${TMPDIR:-/tmp}/own; do
                touch -d 2001-01-01 $own && chmod 751 $own && chown $(id -u) $own &&
                    stat -c '%a %y' $own | grep -q '^751 2001' || echo LEAK: cannot change $own
            done"#,
        );
        let all = || ["repo", "outside", "home"].map(|name| fingerprint(&case.at(name)));
        let before = all();
        assert_says(&output(&mut command), &["read-installed", "remade-dist", "removed-package"]);
        assert!(before == all());
        assert_eq!(case.desk.leftovers(), [] as [std::path::PathBuf; 0]);
    }
}

#[test]
fn no_secret_can_be_read() {
    for case in cases() {
        for file in [".ssh/id_ed25519", ".cargo/credentials.toml", ".npmrc", "notes"] {
            case.desk.file(&format!("home/{file}"), "LEAK");
        }
        case.desk
            .file("home/.cargo/config.toml", "[registry]\ntoken = 'LEAK'\n[build]\njobs = 7\n");
        case.desk.write(".env", "LEAK");
        case.desk.git(&["config", "remote.origin.url", "https://LEAK@example.com/repo"]);
        let mut command = case.shell(
            r#"for home in ~ $ROOT/home; do
                (cd $home && cat .ssh/id_ed25519 .cargo/credentials.toml .cargo/config.toml .npmrc notes)
            done 2> /dev/null
            cat .env .git/config $ROOT/repo/.env $ROOT/repo/.git/config $CARGO_HOME/c*.toml 2> /dev/null
            env; cat /proc/$PPID/environ; (cat <&7) 2> /dev/null
            git log --format=commit-%s"#,
        );
        // A file that the user's shell had open.
        let mut shell = case.desk.program("sh");
        shell.args(["-c", r#"exec "$@" 7< ../home/notes"#, "sh"]).arg(command.get_program());
        shell.args(command.env("OPENAI_API_KEY", "LEAK").env("OTHER", "LEAK").get_args());
        shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if case.as_nobody {
            shell.uid(NOBODY).gid(NOBODY);
        }
        assert_says(&output(&mut shell), &["jobs = 7", "commit-Change", "CI=true"]);
    }
}

#[test]
fn the_originals_sources_are_never_what_a_check_reads() {
    for case in cases() {
        let mut command = case.shell(
            r#"test "$(cat $ROOT/repo/src/greet.sh)" = "$(cat src/greet.sh)" && echo the-view"#,
        );
        let said = output(&mut command);
        assert_says(
            &said,
            &[if case.tier == "landlock" { "Permission denied" } else { "the-view" }],
        );
        assert_eq!(said.contains("the-view"), case.tier != "landlock");
    }
}

#[test]
fn cargos_tokens_stay_hidden_in_a_folder_that_is_shown() {
    for case in cases() {
        case.desk.file("tools/cargo/credentials.toml", "LEAK");
        case.desk.file("tools/library", "read-library");
        let mut command = case.shell("cat $ROOT/tools/library $ROOT/tools/cargo/credentials.toml");
        command.env("CARGO_HOME", case.at("tools/cargo")).env("PYTHONPATH", case.at("tools"));
        assert_says(&output(&mut command), &["read-library"]);
    }
}

#[test]
fn a_tool_that_looks_above_the_project_meets_no_file_that_it_cannot_read() {
    for case in cases() {
        case.desk.file("desk/.npmrc", "LEAK");
        let mut command = case.shell(
            r#"at=$PWD
            while at=${at%/*}; test -n "$at"; do test -e $at/.npmrc && echo LEAK; done
            echo climbed"#,
        );
        assert_says(&output(&mut command), &["climbed"]);
    }
}

#[test]
fn shared_memory_works_and_is_not_the_machines() {
    require!(PYTHON);
    let canary = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    std::fs::write(&canary, "LEAK").unwrap();
    canary.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
    let own = canary.path().with_extension("own");
    let [theirs, name] = [canary.path(), &own].map(|path| path.file_name().unwrap().to_owned());
    for case in cases() {
        let mut command = case.python(&format!(
            "import multiprocessing, os, _posixshmem as shm\nmultiprocessing.Lock()\n\
             shm.shm_open('/' + {name:?}, os.O_CREAT | os.O_RDWR)\nrefused = 0\n\
             for use in [lambda it: open('/dev/shm' + it), lambda it: shm.shm_open(it, 0), shm.shm_unlink]:\n    \
             try: use('/' + {theirs:?})\n    except OSError: refused += 1\nprint(f'refused {{refused}}')"
        ));
        assert_says(&output(&mut command), &["refused 3"]);
        assert!(canary.path().exists() && !own.exists());
    }
}

#[test]
fn history_is_there_in_a_clone_that_borrows_its_objects() {
    for case in cases() {
        std::fs::create_dir(case.at("lender")).unwrap();
        std::fs::rename(case.at("repo/.git/objects"), case.at("lender/objects")).unwrap();
        let lender = format!("{}\n", case.at("lender/objects").display());
        case.desk.write(".git/objects/info/alternates", lender);
        case.desk.write("dist/out.js", "");
        let mut command = case.shell("git log --format=commit-%s; git status --short dist");
        let said = output(&mut command);
        assert_says(&said, &["commit-Change"]);
        assert!(!said.contains("error") && !said.contains("dist"), "{said}");
    }
}

#[test]
fn a_linked_worktree_keeps_its_own_head_with_reftable() {
    for mut case in cases().filter(|case| !case.as_nobody) {
        let main = case.at("main");
        let mut init = case.desk.program("git");
        // Git has it from 2.45.
        if !init
            .args(["init", "-q", "--ref-format=reftable"])
            .arg(&main)
            .status()
            .unwrap()
            .success()
        {
            return;
        }
        std::fs::remove_dir_all(&case.desk.repo).unwrap();
        let repo = std::mem::replace(&mut case.desk.repo, main);
        case.desk.commit();
        case.desk.git(&["worktree", "add", "-q", "-b", "side", "../repo"]);
        case.desk.repo = repo;
        let mut command =
            case.shell("echo on-$(git branch --show-current); git log --format=commit-%s");
        command.env("PATH", std::env::var_os("PATH").unwrap());
        assert_says(&output(&mut command), &["on-side", "commit-Change"]);
    }
}

#[test]
fn a_folder_goes_with_its_last_file_as_in_a_checkout() {
    for case in cases() {
        for path in ["gone/deep/file", "swapped/old", "kept/old", "kept/dist/ignored"] {
            case.desk.write(path, "");
        }
        case.desk.commit();
        case.desk.git(&["rm", "-q", "gone/deep/file", "swapped/old", "kept/old"]);
        case.desk.write("swapped/new", "");
        let mut command = case.shell("echo found: $(find gone swapped kept 2> /dev/null | sort).");
        let found = "found: kept kept/dist kept/dist/ignored swapped swapped/new.";
        assert_says(&output(&mut command), &[found]);
    }
}

#[test]
fn secrets_in_the_folders_that_variables_name_are_unreadable_and_the_rest_works() {
    require!(PYTHON);
    for case in cases() {
        let secrets =
            [".env", "id_rsa", ".git/config", "deep/er/.netrc", "deep/client_secret.json"];
        for (folder, secret) in
            ["tools", "library"].iter().flat_map(|folder| secrets.map(|s| (folder, s)))
        {
            case.desk.file(&format!("{folder}/{secret}"), r#"{"password": "LEAK-0123"}"#);
        }
        case.desk.file("library/deep/module.py", "print('imported')");
        case.desk.file("library/ca.pem", "-----BEGIN CERTIFICATE-----\n");
        let tool = case.desk.file("tools/tool", "#!/bin/sh\necho tool-ran\n");
        std::fs::set_permissions(tool, std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        // Reversed, since a value that is masked would pass for one that is hidden.
        let mut command = case.shell(&format!(
            "for top in tools library; do (cd $ROOT/$top; cat {} | rev); done 2> /dev/null
            tool; cat $ROOT/library/ca.pem; {PYTHON} -c 'import deep.module'",
            secrets.join(" ")
        ));
        let path = format!("{}:/usr/bin:/bin", case.at("tools").display());
        let said = output(command.env("PATH", path).env("PYTHONPATH", case.at("library")));
        assert_says(&said, &["tool-ran", "imported", "CERTIFICATE"]);
        assert!(!said.contains("KAEL"), "{said}");
    }
}

#[test]
fn a_secret_file_that_the_user_mounts_by_name_is_readable_and_masked() {
    for case in cases() {
        let listed = case.desk.file("shared/.env", "PASSWORD=LEAK-0123\nSTAGE=qa");
        case.desk.file("shared/id_rsa", "LEAK");
        case.desk.configure(&format!("[sandbox]\nmounts = [{:?}, {listed:?}]", case.at("shared")));
        let mut command = case.shell("cat $ROOT/shared/id_rsa; cut -d= -f2 $ROOT/shared/.env");
        assert_says(&output(&mut command), &["[masked]\nqa"]);
    }
}
