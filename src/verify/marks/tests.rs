//! Checks the plans of small diffs, and that probes and mutants leave any source parseable.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::{Plan, instrument};
use crate::change::classify::classify;
use crate::change::classify::tests::edit;
use crate::language::Language;
use crate::protocol::{Mark, Side};

/// Each file's path, old text and new text.
type Files<'a> = Vec<(&'a str, String, String)>;

fn with_plan(files: &Files<'_>, check: impl FnOnce(&Plan<'_>)) {
    let [old, new]: [BTreeMap<&str, &str>; 2] = [false, true].map(|is_new| {
        let texts = files.iter().map(|(path, old, new)| (*path, &**if is_new { new } else { old }));
        texts.filter(|(_, text)| !text.is_empty()).collect()
    });
    let changed = files.iter().filter(|(_, old, new)| old != new);
    let edits = changed.map(|(path, old, new)| edit(path, old, new)).collect();
    let changes = classify(edits, &old, &|_| None);
    check(&Plan::new(&changes, &old, &new, Instant::now() + Duration::from_secs(600)));
}

/// The letter of `examples.txt` that says what the plan does with a new line.
fn treatment(plan: &Plan<'_>, path: &str, line: u32) -> char {
    let Some(file) = plan.files.iter().find(|file| file.path() == path) else { return '+' };
    let covers = |lines: &super::plan::Lines| {
        lines.removed.is_none() && (lines.line..=lines.end).contains(&line)
    };
    let settled = file.settled.iter().filter(|(lines, ..)| covers(lines)).map(|(_, mark, _)| *mark);
    match settled.max() {
        Some(mark) if mark != Mark::Inert => 'R',
        _ if file.subjects.iter().any(|subject| covers(&subject.lines)) => 'T',
        Some(_) => 'I',
        None => '+',
    }
}

#[test]
fn each_example_is_planned_as_it_says() {
    let mut wrong = Vec::new();
    for example in include_str!("examples.txt").split("\n== ").skip(1) {
        let (title, diff) = example.split_once('\n').unwrap();
        let (mut files, mut expected, mut findings) = (Files::new(), Vec::new(), Vec::new());
        for line in diff.lines() {
            let (sign, text) = (line.chars().next().unwrap_or(' '), line.get(1..).unwrap_or(""));
            match (sign, files.last_mut()) {
                ('!', _) => findings.push(text.trim().to_owned()),
                ('@', _) | (_, None) => files.push((text.trim(), String::new(), String::new())),
                (_, Some((path, old, new))) => {
                    let is_old = " -".contains(sign) && !(old.is_empty() && text.is_empty());
                    old.extend([text, "\n"].into_iter().filter(|_| is_old));
                    new.extend([text, "\n"].into_iter().filter(|_| sign != '-'));
                    let place = (*path, new.lines().count() as u32, sign);
                    expected.extend("ITR".contains(sign).then_some(place));
                }
            }
        }
        with_plan(&files, |plan| {
            for (path, line, sign) in expected {
                let planned = treatment(plan, path, line);
                wrong.extend((planned != sign).then(|| format!("{title} {path}:{line} {planned}")));
            }
            let found =
                Vec::from_iter(plan.summary().findings.iter().map(|it| it.kind.to_string()));
            wrong.extend((found != findings).then(|| format!("{title} {found:?}")));
        });
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_removed_field_is_inert_unless_serde_stores_it() {
    for (derived, is_inert) in [("Debug", true), ("Debug, Serialize", false)] {
        let text =
            |more: &str| format!("#[derive({derived})]\nstruct Item {{\n    id: u8,\n{more}}}\n");
        with_plan(&vec![("src/lib.rs", text("    size: u8,\n"), text(""))], |plan| {
            assert_eq!(plan.is_inert(), is_inert, "{derived}");
        });
    }
}

/// A path, the start and the end of a function, and statements for its body.
const BODIES: [(&str, &str, &str, &[&str]); 5] = [
    (
        "a.py",
        "def f(a, b):\n    pass\n",
        "",
        &[
            "    a += 1\n",
            "    if a < b and not b:\n        return 'é'\n    else:\n        raise E('x y')\n",
            "    for c in a: b.pop(c)\n",
            "    c = [1,\n         -2.5]\n",
            "    return max(a, b).strip()\n",
        ],
    ),
    (
        "a.ts",
        "export function f(a: number, b) {\n",
        "}\n",
        &[
            "  a += 1;\n",
            "  if (a < b && !b) return `é${a}`;\n  else throw new Error('x y');\n",
            "  for (const c of a) b.map((d) => d ?? c);\n",
            "  const c = { a, b: [1,\n    -2.5] };\n",
            "  switch (a) { case 1: break; default: b++; }\n",
        ],
    ),
    (
        "src/a.rs",
        "fn f(mut a: u8, b: B) -> u8 {\n",
        "    a\n}\n",
        &[
            "    a += 1;\n",
            "    if a < 2 && !b.c { return 1; } else if b.d { panic!(\"x y\"); }\n",
            "    for c in 0..a { b.push('é', c); }\n",
            "    let c = B { a, b: [1,\n        2] };\n",
            "    match a { 1 if b.c => return 2, _ => b.d() };\n",
        ],
    ),
    (
        "a.go",
        "package a\n\nfunc F(a int, b B) int {\n",
        "\treturn a\n}\n",
        &[
            "\ta++\n",
            "\tif c := 1; a < c && !b.c {\n\t\treturn 1\n\t} else if b.d {\n\t\tpanic(\"é\")\n\t}\n",
            "\tfor c := 0; c < a; c++ {\n\t\tdefer b.e(c)\n\t}\n",
            "\tswitch a {\n\tcase 1:\n\t\tb.c = true\n\t}\n",
        ],
    ),
    (
        "lib/a.rb",
        "def f(a, b)\n",
        "end\n",
        &[
            "  a += 1\n",
            "  return \"é#{a}\" if a < b && !b\n",
            "  a.each { |c| b.push(c) }\n",
            "  c = { a: [1,\n    -2.5] }\n",
            "  case a\n  when 1..2 then raise E, 'x y'\n  else b.strip\n  end\n",
        ],
    ),
];

#[test]
fn a_changed_body_is_never_all_inert_and_its_probes_and_mutants_parse() {
    let versions = select(&BODIES[..]).prop_flat_map(|(path, start, end, statements)| {
        let body = || subsequence(statements, 0..=statements.len()).prop_shuffle();
        let text = move |body: Vec<&str>| [start, &body.concat(), end].concat();
        (Just(path), body().prop_map(text), body().prop_map(text))
    });
    crate::util::for_all(300, versions, |(path, old, new)| {
        with_plan(&vec![(path, old.clone(), new.clone())], |plan| {
            assert_eq!(plan.is_inert(), old == new);
            for file in &plan.files {
                let all = Vec::from_iter(0..file.mutants.len());
                let of_side =
                    |side| all.iter().copied().filter(move |it| file.mutants[*it].side == side);
                let probed = [Side::Old, Side::New].into_iter().filter_map(|side| {
                    Some(instrument::probed(file, side, &Vec::from_iter(of_side(side)))?.content)
                });
                let mutated = all.iter().filter_map(|index| instrument::mutated(file, &[*index]));
                for content in probed.chain(mutated) {
                    let text = str::from_utf8(&content.bytes).unwrap();
                    let parsed = Language::of(path).unwrap().parse_for_mutants(text).unwrap();
                    assert!(!parsed.has_error, "{}", text.lines().take(40).join("\n"));
                }
            }
        });
    });
}
