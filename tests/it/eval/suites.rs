//! Suite files as people save them, and their mistakes.

use super::*;
use crate::require;
use crate::support::savings;

#[test]
fn a_suite_and_a_grader_mean_the_same_however_they_are_saved() {
    require!("sandbox");
    let (desk, _) = suite(&[]);
    let text = task("café").replace("'repo'", "'../repo'").replace("grader.diff", "les notes.diff");
    for ((how, suite), (_, grader)) in savings(&text).into_iter().zip(savings(GRADER)) {
        desk.file("mes tâches/les notes.diff", grader);
        let result = trial(&desk, &desk.file("mes tâches/suite.toml", suite), &repair(), &[]);
        assert_eq!(
            (&result["task"], &result["outcome"]),
            (&json!("café"), &json!("passed")),
            "{how}"
        );
    }
}

#[test]
fn a_mistake_anywhere_is_named_before_any_token_is_spent() {
    require!("sandbox");
    let (desk, suite) = suite(&[]);
    let server = ModelServer::answering(reply);
    desk.file("stale.diff", "--- a/src/greet.sh\n+++ b/src/greet.sh\n@@ -1 +1 @@\n-other\n+text\n");
    let second = |old: &str, new: &str| task("one") + &task("two").replace(old, new);
    let mistakes: [(String, &[&str], &str); 14] = [
        (String::new(), &[], "has no task"),
        (second("grade =", "grde ="), &[], "suite.toml:12: unknown key `grde`"),
        (task("one").replace("[[task]]", "[task]"), &[], "two brackets"),
        (task("one") + "injection = 'x'", &[], "put it in brackets"),
        (task("one"), &["--max-tokens", "1k5"], "such as 500k"),
        (second("two", "one"), &[], "suite.toml:7: task `one`: an earlier task has this id"),
        (second("'repo'", "'gone'"), &[], "gone is not a folder"),
        (second("grader.diff", "gone.diff"), &[], "gone.diff"),
        (second("grader.diff", "stale.diff"), &[], "stale.diff:3"),
        (second("Task two: it says goodbye.", " "), &[], "report is empty"),
        (task("one"), &["--trials", "2", "-k", "3"], "-k must be from 1"),
        (task("one"), &["--trials", "0"], "--trials must be"),
        (task("one"), &["--shard", "3/2"], "no share 3"),
        (task("one"), &["--jobs", "0"], "--jobs"),
    ];
    for (text, flags, said) in mistakes {
        desk.file("suite.toml", text);
        let ran = exits(2, eval(&desk, &suite, &server, flags));
        assert!(ran.stderr.contains(said), "{said}: {}", ran.stderr);
    }
    assert!(exits(2, desk.run(&["eval", &suite])).stderr.contains("no model is named"));
    assert!(server.requests().is_empty() && !desk.home.join("evals").exists());
}
