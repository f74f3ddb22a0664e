//! Evaluations in pieces: sharded, interrupted, and joined again.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::Signal;

use super::*;
use crate::require;
use crate::support::{Running, wait_for};

const TASKS: [&str; 3] = ["good", "loose", "wrong"];
const SIZE: [&str; 4] = ["--trials", "3", "-k", "2"];

/// Both reports, without times and paths.
fn findings(ran: &Ran) -> (Value, String) {
    let mut report = ran.last().clone();
    let page = fs::read_to_string(report["files"]["markdown"].as_str().unwrap()).unwrap();
    (report["cost"], report["files"]) = Default::default();
    (
        report,
        page.lines().filter(|line| !line.starts_with("| time |")).collect::<Vec<_>>().join("\n"),
    )
}

#[test]
fn a_sharded_an_interrupted_and_a_plain_evaluation_give_the_same_report() {
    require!("sandbox");
    let (desk, suite) = suite(&TASKS);
    let server = ModelServer::answering(reply);
    let run = |more: &[&str]| exits(0, eval(&desk, &suite, &server, &[&SIZE, more].concat()));
    let plain = findings(&run(&[]));

    // A share that is done waits for the others, and starts nothing anew.
    let shares = ["1/2", "1/2", "2/2"].map(|share| run(&["--shard", share, "--jobs", "2"]));
    assert_eq!(shares.each_ref().map(|ran| &ran.last()["graded"]), [5, 5, 4]);
    assert_eq!(findings(&exits(0, desk.run(&["eval", "merge"]))), plain);
    assert_eq!(server.requests().len(), 18);

    // The third request, and the sixth, never get their reply.
    let count = AtomicUsize::new(0);
    let stalling = ModelServer::answering(move |request| {
        if [3, 6].contains(&(count.fetch_add(1, Relaxed) + 1)) {
            loop {
                std::thread::park();
            }
        }
        reply(request)
    });
    let arguments = [&["eval", &suite], &SIZE[..], &stalling.flags()].concat();
    for (requests, signal, code) in [(3, Signal::INT, 1), (6, Signal::KILL, -1)] {
        let running = desk.start(&arguments);
        wait_for("the stalled request", || (stalling.requests().len() == requests).then_some(()));
        assert!(
            desk.run(&arguments).last()["message"]
                .to_string()
                .contains("another `eval` is at work")
        );
        running.signal(signal);
        assert_eq!(running.finish().code, code);
    }
    let resumed = exits(0, desk.run(&arguments));
    assert_eq!(findings(&resumed), plain);
    assert_eq!(
        (stalling.requests().len(), &resumed.last()["cost"]["discarded_attempts"]),
        (11, &json!(2))
    );
    assert!(desk.leftovers().is_empty());
}

#[test]
fn a_trial_that_was_sealed_just_before_a_crash_is_not_repeated() {
    require!("sandbox");
    let (desk, suite) = suite(&["good"]);
    let server = ModelServer::answering(reply);
    let first = findings(&exits(0, eval(&desk, &suite, &server, &["--out", "../out"])));
    let results = desk.root.join("out/trials.jsonl");
    let whole = fs::read(&results).unwrap();
    fs::write(&results, &whole[..whole.len() - 40]).unwrap();
    assert_eq!(findings(&exits(0, eval(&desk, &suite, &server, &["--out", "../out"]))), first);
    assert_eq!(server.requests().len(), 1);
    // More trials add to those that there are.
    assert_eq!(
        eval(&desk, &suite, &server, &["--out", "../out", "--trials", "3"]).last()["graded"],
        3
    );
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn merging_names_missing_and_doubled_trials_and_reads_a_schedulers_logs() {
    require!("sandbox");
    let (desk, suite) = suite(&["good", "wrong"]);
    let server = ModelServer::answering(reply);
    let log = |name: &str, variable: &str, index: &str| {
        let mut command = desk.command(&[
            "eval",
            &suite,
            "--json",
            "--trials",
            "2",
            "--shard",
            "auto/4",
            "--out",
            &format!("../out-{name}"),
        ]);
        let ran =
            exits(0, Running::spawn(command.args(server.flags()).env(variable, index)).finish());
        desk.file(
            name,
            ran.lines.iter().map(|line| format!("a warning\n{line}\n")).collect::<String>(),
        )
    };
    let logs = [
        log("a", "JOB_COMPLETION_INDEX", "0"),
        log("b", "SLURM_ARRAY_TASK_ID", "1"),
        log("c", "SLURM_ARRAY_TASK_ID", "4"),
    ];
    let merged = exits(1, desk.run(&["eval", "merge", &logs[0], &logs[1], &logs[2]]));
    let named = |list: &str| {
        merged.last()[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["task"], it["trial"]]))
            .collect::<Value>()
    };
    assert_eq!(
        (named("missing"), named("doubled")),
        (json!([["wrong", 1], ["good", 2]]), json!([["wrong", 2]]))
    );
    assert_eq!(merged.last()["graded"], 2);
    let shown = desk.run(&["eval", "show", merged.last()["files"]["folder"].as_str().unwrap()]);
    assert_eq!(
        ["tasks", "doubled"].map(|it| &shown.last()[it]),
        ["tasks", "doubled"].map(|it| &merged.last()[it])
    );
    assert!(findings(&merged).1.contains("## Doubled trials\n\n- `wrong`, trial 2"));
}

#[test]
fn results_of_different_evaluations_never_mix() {
    require!("sandbox");
    let (desk, suite) = suite(&["good"]);
    let server = ModelServer::answering(reply);
    exits(0, eval(&desk, &suite, &server, &["--out", "../one"]));
    let before = fs::read(desk.root.join("one/trials.jsonl")).unwrap();
    desk.file("grader.diff", GRADER.replace("= hello", "!= hi"));
    exits(0, eval(&desk, &suite, &server, &["--out", "../two"]));
    let refused = [
        eval(&desk, &suite, &server, &["--out", "../one"]),
        desk.run(&["eval", "merge", "../one", "../two"]),
    ];
    for ran in refused {
        assert!(exits(2, ran).stderr.contains("another evaluation"));
    }
    assert_eq!(fs::read(desk.root.join("one/trials.jsonl")).unwrap(), before);
}

#[test]
fn results_of_format_1_still_merge() {
    let desk = Desk::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/evals/format-1");
    let report = exits(0, desk.run(&["eval", "merge", sample, "--out", "out"])).last().clone();
    assert_eq!((&report["pass_at_1"], &report["verified_but_failed"]), (&json!(0.75), &json!(2)));
    let whole = fs::read_to_string(format!("{sample}/trials.jsonl")).unwrap();
    for (damaged, said) in [
        (whole.replace("\"format\":1", "\"format\":2"), "upgrade Patch Desk"),
        (whole.replacen("\"trial\":1", "\"trial\"", 1), "trials.jsonl:2: the line is damaged"),
        (whole.replacen("\"trials\":2", "\"trials\":4000000000", 1), "impossible"),
        (whole.split_once('\n').unwrap().1.to_owned(), "first line is missing"),
        (String::new(), "holds no results"),
        (format!("{report:#}"), "holds no results"),
    ] {
        let ran = exits(2, desk.run(&["eval", "merge", &desk.file("trials.jsonl", damaged)]));
        assert!(ran.stderr.contains(said), "{}", ran.stderr);
    }
}

/// Runs each job at once, prints its id as Slurm does, and refuses a dependency as Slurm does.
const SBATCH: &str = r#"#!/bin/sh
while [ $# -gt 0 ]; do
    case $1 in
        --array=1-*) count=${1#--array=1-} ;;
        --dependency=afterany:41) ;;
        --dependency=*) echo 'sbatch: error: Job dependency problem' >&2; exit 1 ;;
        --wrap) job=$2; shift ;;
    esac
    shift
done
[ -n "$count" ] || exec sh -c "$job" >&2
for id in $(seq "$count"); do
    SLURM_ARRAY_TASK_ID=$id SLURM_ARRAY_TASK_COUNT=$count sh -c "$job" >&2
done
echo "$PRINTED_ID"
"#;

#[test]
fn the_slurm_recipe_of_the_docs_works_with_one_cluster_or_several() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    require!("sandbox");
    let page = include_str!("../../../docs/reference/eval.md");
    let recipe = page.split("```").find(|block| block.starts_with("sh\njob=")).unwrap();
    let (desk, _) = suite(&["good"]);
    desk.file("script.json", json!(repair()).to_string());
    // A file of this name stands in for the bundled suite, which takes longer.
    desk.file("bundled", task("good") + "scripts = ['script.json']\n");
    fs::set_permissions(desk.file("bin/sbatch", SBATCH), fs::Permissions::from_mode(0o755))
        .unwrap();
    symlink(crate::support::BINARY, desk.root.join("bin/patch-desk")).unwrap();
    let path = format!("{}:{}", desk.root.join("bin").display(), std::env::var("PATH").unwrap());
    for printed in ["41", "41;west"] {
        let mut shell = desk.program("sh");
        shell.current_dir(&desk.root).env("PATH", &path).env("PRINTED_ID", printed);
        let done = shell.args(["-ec", &recipe["sh".len()..]]).output().unwrap();
        assert!(String::from_utf8_lossy(&done.stdout).contains("| `good` | 4 of 4 |"), "{done:?}");
        fs::remove_dir_all(desk.root.join("results")).unwrap();
    }
}
