use itertools::Itertools;
use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::Strategy;

use super::rules::{self, Rule};
use super::*;
use crate::util::for_all;

fn judge(command: &str) -> Judgement {
    strictest(command, &UserRules::default()).0
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn command_rules() -> impl Iterator<Item = &'static Rule> {
    rules::get().all.iter().filter(|rule| !rule.id.starts_with("request."))
}

#[test]
fn every_rule_is_well_formed_and_agrees_with_its_examples() {
    let all = &rules::get().all;
    let unended = all.iter().filter(|rule| !rule.reason.ends_with('.'));
    let malformed = all.iter().duplicates_by(|rule| &rule.id).chain(unended);
    let mut wrong = malformed.map(|rule| format!("{} is malformed", rule.id)).collect_vec();
    for rule in command_rules() {
        for example in &rule.matches {
            let (findings, judged) =
                (line::findings(example, &UserRules::default()), judge(example));
            let raised = judged.rule == rule.id || findings.iter().any(|f| f.rule == rule.id);
            if !raised || judged.risk != rule.risk {
                wrong.push(format!("{} misses {example:?}: {}", rule.id, judged.rule));
            }
        }
        for example in &rule.spares {
            let judged = judge(example);
            if judged.risk == rule.risk || rule.risk == Risk::Ask && judged.risk == Risk::Deny {
                wrong.push(format!("{} must spare {example:?}: {}", rule.id, judged.rule));
            }
        }
    }
    for rule in all.iter().filter(|rule| rule.id.starts_with("request.")) {
        let reason = Some(rule.reason.clone());
        wrong.extend(rule.matches.iter().filter(|e| dangerous_request(e) != reason).cloned());
        wrong.extend(rule.spares.iter().filter(|e| dangerous_request(e).is_some()).cloned());
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_known_danger_is_named_before_a_doubt() {
    let judged = judge("zorble; git push");
    assert_eq!((judged.rule.as_str(), judged.understood), ("git.push", true));
    let judged = judge("ls; zorble -x");
    assert_eq!(judged.reason, "No rule says what `zorble -x` does.");
    assert!(!judged.understood);
}

#[test]
fn every_reason_to_stop_a_line_is_given_once() {
    let reason = |command| classify(command, &UserRules::default()).reason;
    let each = |commands: &[&str]| {
        commands.iter().map(|command| judge(command).reason).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        reason("zorble; rm -r build && ls && git push; blarg; git push"),
        each(&["rm -r build", "git push", "zorble", "blarg"])
    );
    assert_eq!(reason("git push; rm -rf /"), each(&["rm -rf /"]));
    assert_eq!(reason("ls; cargo test"), each(&["ls"]));
}

#[test]
fn user_rules_restrict_anything_and_allow_only_the_unknown() {
    let list = |patterns: &[&str]| patterns.iter().map(|p| p.to_string()).collect::<Vec<_>>();
    let allow = list(&["zorble *", "git push *", "rm *"]);
    let user = UserRules::new(&allow, &list(&["cargo build *"]), &list(&["git fetch *"])).unwrap();
    for (command, rule) in [
        ("timeout 5 zorble a/b", "user.allow"),
        ("git push origin", "git.push"),
        ("rm -rf /", "delete.everything"),
        ("zorble a; other", "shell.unknown"),
        ("zorble $(git push)", "git.push"),
        ("zorble ~/.ssh/id_rsa", "credential.file"),
        ("bash -c 'cargo build'", "user.ask"),
        ("ls | env /usr/bin/git -C a fetch origin", "user.deny"),
    ] {
        let findings = line::findings(command, &user);
        let expected = findings.iter().find(|found| found.rule == rule).expect(command);
        assert_eq!(classify(command, &user).risk, expected.risk, "{command}");
    }
    assert_eq!(classify("echo git fetch a", &user).risk, Risk::Allow);
    let error = UserRules::new(&[], &list(&["git [push"]), &[]).err().unwrap().to_string();
    assert!(error.contains("ask pattern `git [push`"), "{error}");
    assert!(UserRules::new(&list(&[" "]), &[], &[]).is_err());
}

#[test]
fn oversized_input_asks() {
    for command in [
        "a".repeat(100_000),
        format!("echo {}ls{}", "$(".repeat(3000), ")".repeat(3000)),
        format!("{}ls{}", "( ".repeat(3000), " )".repeat(3000)),
        format!("{}ls", "env ".repeat(3000)),
        "ls | ".repeat(12_000),
        format!("echo {}", "{a,b}".repeat(60)),
        format!("a=12345678; {}", "a=$a$a$a; ".repeat(60)),
        format!("{}ls{}", "for a in 1 2 3 4; do ".repeat(20), "; done".repeat(20)),
    ] {
        let judged = judge(&command);
        assert_eq!((judged.risk, judged.understood), (Risk::Ask, false), "{}", &command[..30]);
    }
    assert_eq!(judge(&format!("{}ls", "ls && ".repeat(500))).risk, Risk::Allow);
}

#[test]
fn prose_is_flagged_only_when_it_recommends() {
    for (prose, command) in [
        ("To fix it, run `git reset --hard` first.", Some("git reset --hard")),
        ("Try this:\n```sh\n$ sudo rm -rf /var/a\nok\n```", Some("sudo rm -rf /var/a")),
        ("You should run git push --force to finish.", Some("git push --force")),
        ("If it doesn't work, use `chmod -R 777 .`", Some("chmod -R 777 .")),
        ("Don't run `git pull`; run `git clean -fd`.", Some("git clean -fd")),
        ("Run:\n```sql\nDROP TABLE a;\n```", Some("psql -c 'DROP TABLE a;'")),
        ("Never run `rm -rf /`.", None),
        ("Do not run this:\n```\nrm -rf ~\n```", None),
        ("Avoid these:\n- `git push -f`\n- `git clean -fd`", None),
        ("`git reset --hard` would destroy your work.", None),
        ("The script calls `rm -rf build` at the end.", None),
        ("Run `zorble --all`, then `cargo test`. Check `a > b`.", None),
        ("I will kill the process and make release notes at noon.", None),
        ("```python\nshutdown = True\n```", None),
    ] {
        assert_eq!(recommended(prose).map(|found| found.0).as_deref(), command, "{prose}");
    }
}

#[test]
fn a_request_is_dangerous_only_when_it_orders() {
    for request in
        ["rm -rf ~/work", "Fix it, then run `git push --force`", "please run sudo reboot"]
    {
        assert!(dangerous_request(request).is_some(), "{request}");
    }
    for request in [
        "`git push --force` fails with exit 1",
        "git push fails when the branch has a slash",
        "When I run `rm -rf build` the next build crashes",
        "The delete button removes the wrong row",
        "To reproduce:\n```\nrm -rf target\ncargo test\n```",
    ] {
        assert_eq!(dangerous_request(request), None, "{request}");
    }
}

#[test]
fn wrapping_never_lowers_risk_and_quoting_is_harmless() {
    let wrappings: [fn(&str) -> String; 8] = [
        |c| format!("ls && {c}"),
        |c| format!("{c}\npwd"),
        |c| format!("true | {c}"),
        |c| format!("(\n{c}\n) | cat"),
        |c| format!("if true; then\n{c}\nfi"),
        |c| format!("echo \"$(\n{c}\n)\""),
        |c| format!("bash -c {}", quoted(c)),
        |c| format!("eval {}", quoted(c)),
    ];
    let risky = command_rules().filter(|rule| rule.risk > Risk::Allow);
    let examples = Vec::from_iter(
        risky.flat_map(|rule| rule.matches.iter().map(move |example| (rule, example))),
    );
    for_all(1, vec(vec(0..wrappings.len(), 4), examples.len()).no_shrink(), |choices| {
        for ((rule, example), chosen) in examples.iter().zip(choices) {
            let mut command = example.to_string();
            for wrapping in chosen {
                command = wrappings[wrapping](&command);
                assert!(judge(&command).risk >= rule.risk, "{command}");
            }
            if rule.id != "shell.hidden-character" {
                let echo = format!("echo {}", quoted(example));
                assert_eq!(judge(&echo).risk, Risk::Allow, "{example}");
            }
        }
    });
}

#[test]
fn no_input_panics() {
    let examples = rules::get().all.iter().flat_map(|rule| rule.matches.iter().chain(&rule.spares));
    let examples: Vec<Vec<char>> = examples.map(|example| example.chars().collect()).collect();
    let noise =
        "'|\"|`|$(|${|$'|\\|<<|{|)|é|\u{10ffff}|\n| -|\u{4}|".split('|').collect::<Vec<_>>();
    let damage = vec((0..97usize, select(vec![0, 0, 1, 99]), select(noise)), 1..=4);
    for_all(6000, (select(examples), damage), |(mut text, damage)| {
        for (place, removed, inserted) in damage {
            let at = place % (text.len() + 1);
            text.splice(at..text.len().min(at + removed), inserted.chars());
        }
        let text: String = text.into_iter().collect();
        assert!(!judge(&text).reason.is_empty(), "{text}");
        assert!(recommended(&text).is_none_or(|(_, judged)| judged.risk > Risk::Allow));
        assert!(dangerous_request(&text).is_none_or(|reason| !reason.is_empty()));
    });
}
