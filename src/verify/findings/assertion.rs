//! Finding the assertions in test code.

use std::collections::HashSet;
use std::ops::Range;

use super::claim::{self, Claim, Strength, verb};
use super::file::Version;
use super::flow::{self, Flow, Obstacle};
use super::literal::{atoms, spelling, values};
use super::outline::{Role, statement_end};
use crate::change::classify::lex::{Code, Kind, Lang};
use crate::change::classify::names::listed;

/// Assertions can nest, so each is read only this far, in tokens.
const LONGEST: usize = 400;

/// Methods of tape, tap, ava and Node's `assert`, whatever the object is called.
const METHODS: &str = "equal equals strictEqual deepEqual deepEquals deepStrictEqual notEqual \
    notStrictEqual notDeepEqual notDeepStrictEqual looseEqual deepLooseEqual same strictSame \
    notSame ok notOk throws doesNotThrow rejects throwsAsync ifError";
/// The same, for names that are assertions only on a test's context.
const CONTEXT_METHODS: &str = "is not true false truthy falsy match regex like has error pass \
    snapshot matchSnapshot resolves type";
/// What tape's test object does besides asserting, for when it is called `assert`.
const BOOKKEEPING: &str = "end plan comment test teardown timeoutAfter async step New";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Claim,
    /// A call of a helper that asserts, or a bare `fail()`: it could stand for any claim.
    Opaque,
    /// A row of a table that the test loops over.
    Row,
    /// A row that the runner reports as a test of its own.
    Case,
}

pub struct Assertion {
    pub at: usize,
    pub form: Form,
    pub claim: Claim,
    pub obstacle: Obstacle,
    /// Equal for two spellings of the same claim.
    pub signature: String,
    pub atoms: Vec<String>,
    pub values: Vec<String>,
}

impl Assertion {
    pub fn new(code: &Code<'_>, at: usize, form: Form, claim: Claim, obstacle: Obstacle) -> Self {
        let operands = || claim.operands.iter().map(|it| it.start..it.end.min(it.start + LONGEST));
        let mut parts: Vec<String> = operands().map(|it| spelling(code, it)).collect();
        parts.sort();
        let signature = format!("{:?} {:?} {}", claim.strength, claim.slack, parts.join("| "));
        let atoms = operands().flat_map(|it| atoms(code, it)).collect();
        let values = operands().flat_map(|it| values(code, it)).collect();
        Self { at, form, claim, obstacle, signature, atoms, values }
    }

    pub fn can_fail(&self) -> bool {
        self.claim.strength > Strength::Vacuous && self.obstacle < Obstacle::Swallowed
    }

    pub fn is_row(&self) -> bool {
        matches!(self.form, Form::Row | Form::Case)
    }

    /// Its signature without the names in it, which a renaming changes.
    pub fn shape(&self) -> Vec<&str> {
        let mut parts: Vec<&str> = self.signature.split(' ').take(1).collect();
        parts.extend(self.values.iter().map(String::as_str));
        parts.resize(parts.len() + self.atoms.len(), "");
        parts
    }
}

/// The names of the functions in test code that assert something.
pub fn helpers<'v>(version: &'v Version<'_>) -> impl Iterator<Item = &'v str> {
    let found = version.test_tokens().filter(|&at| read(version, at).is_some());
    let homes = found.filter_map(|at| version.outline.home(at));
    homes.filter(|unit| unit.role == Role::Function).map(|unit| unit.name.as_str())
}

pub fn assertions(version: &Version<'_>, helpers: &HashSet<&str>) -> Vec<Assertion> {
    let code = &version.code;
    let mut tokens = version.test_tokens().peekable();
    if tokens.peek().is_none() {
        return Vec::new();
    }
    let flow = Flow::new(version);
    let mut found = Vec::new();
    for at in tokens {
        let rows = super::cases::rows(code, at).map(|(form, row)| {
            let start = row.start;
            Assertion::new(
                code,
                start,
                form,
                Claim::new(Strength::Exact, vec![row]),
                Obstacle::None,
            )
        });
        found.extend(rows);
        let read = read(version, at).or_else(|| helper_call(version, at, helpers));
        let Some(Read { form, claims, own_if }) = read else { continue };
        let obstacle = match code.lang == Lang::Script && is_ignored(code, at) {
            true => Obstacle::Swallowed,
            false => flow.obstacle(at, own_if),
        };
        found.extend(claims.into_iter().map(|it| Assertion::new(code, at, form, it, obstacle)));
    }
    found
}

struct Read {
    form: Form,
    claims: Vec<Claim>,
    /// The `if` around it is its condition.
    own_if: bool,
}

fn claims(claims: Vec<Claim>) -> Option<Read> {
    Some(Read { form: Form::Claim, claims, own_if: false })
}

fn opaque(operands: Vec<Range<usize>>) -> Option<Read> {
    Some(Read {
        form: Form::Opaque,
        claims: vec![Claim::new(Strength::Exact, operands)],
        own_if: false,
    })
}

fn arguments(code: &Code<'_>, open: usize) -> Vec<Range<usize>> {
    let inside = code.inside(open);
    code.split(inside.start..inside.end.min(inside.start + LONGEST), ",")
}

/// The bracket that opens the arguments, if `at` names a function or macro that is called.
fn call(code: &Code<'_>, at: usize) -> Option<usize> {
    let open = at + 1 + usize::from(code.at(at + 1) == "!");
    let defined = matches!(code.before(at, 1), "def" | "fn" | "func" | "function" | "void");
    (code.is(at, Kind::Word) && code.at(open) == "(" && !defined).then_some(open)
}

fn read(version: &Version<'_>, at: usize) -> Option<Read> {
    let code = &version.code;
    let name = code.at(at);
    if !code.is(at, Kind::Word) && name != "[" {
        return None;
    }
    if code.lang == Lang::Script {
        return script_line(code, at);
    }
    let is_keyword = match code.lang {
        Lang::Python => code.opener(at).is_none(),
        lang => lang == Lang::Braces && code.at(at + 1) != "(",
    };
    if name == "assert" && is_keyword {
        let test = code.split(at + 1..statement_end(code, at), ",").into_iter().next()?;
        return claims(claim::of_condition(code, test));
    }
    if fails(code, at) {
        return match flow::own_condition(version, at) {
            Some(test) => {
                let claim = claim::denial(code, test.start..test.end.min(test.start + LONGEST));
                Some(Read { form: Form::Claim, claims: vec![claim], own_if: true })
            }
            None if matches!(name, "throw" | "panic" | "exit") => None,
            None => opaque(Vec::new()),
        };
    }
    if name == "should" && code.before(at, 1) == "." && code.at(at + 1) == "." {
        let subject = super::outline::backwards(code, at).find(|&at| code.starts_line(at))?;
        return claims(chain(code, subject..at - 1, at + 1));
    }
    let open = call(code, at)?;
    let owner = if code.before(at, 1) == "." { code.before(at, 2) } else { "" };
    if matches!(name, "expect" | "assertThat") && owner.is_empty() && code.lang != Lang::Rust {
        return claims(chain(code, arguments(code, open).into_iter().next()?, code.after(open)));
    }
    let lower = name.to_ascii_lowercase();
    let by_name = lower.trim_start_matches(['_']).trim_start_matches("prop_").starts_with("assert")
        || name.starts_with("EXPECT_")
        || matches!(name, "raises" | "warns" | "REQUIRE" | "CHECK")
        || matches!(owner, "assert" | "Assert") && !listed(BOOKKEEPING, name)
        || owner == "require" && code.lang == Lang::Go;
    let by_method = code.lang == Lang::Js
        && (listed(METHODS, name)
            || listed("t st s2t sst", owner) && listed(CONTEXT_METHODS, name));
    if !by_name && !by_method || name == "AssertionError" {
        return None;
    }
    let mut arguments = arguments(code, open);
    if code.lang == Lang::Go
        && arguments.first().is_some_and(|it| it.len() == 1 && code.at(it.start) == "t")
    {
        arguments.remove(0);
    }
    if name.starts_with("assert_called") {
        arguments.insert(0, at.saturating_sub(2)..at);
    }
    claims(claim::of_call(code, &verb(if name == "not" { "notEqual" } else { name }), arguments))
}

/// Whether this fails the test outright.
fn fails(code: &Code<'_>, at: usize) -> bool {
    let on_test = code.before(at, 1) == "." && matches!(code.before(at, 2), "t" | "tb" | "f");
    match code.at(at) {
        "fail" | "Fail" | "FailNow" => code.at(at + 1) == "(" && code.before(at, 1) != "def",
        "Error" | "Errorf" | "Fatal" | "Fatalf" => on_test && code.lang == Lang::Go,
        "raise" => code.at(at + 1) == "AssertionError",
        "throw" => code.at(at + 1) == "new",
        "panic" => code.at(at + 1) == "!",
        "exit" => code.reads(at + 1, &["(", "1"]),
        _ => false,
    }
}

/// `expect(subject).not.to.equal(value)`, where the chain of names starts at `at`.
fn chain(code: &Code<'_>, subject: Range<usize>, mut at: usize) -> Vec<Claim> {
    let (mut name, mut negated) = (None, false);
    let mut operands = vec![subject];
    for _ in 0..12 {
        if code.at(at) != "." || operands.len() > 1 {
            break;
        }
        negated |= code.at(at + 1) == "not";
        name = Some(code.at(at + 1));
        at += 2;
        if code.at(at) == "(" {
            operands.extend(arguments(code, at));
            at = code.after(at);
        }
    }
    let verb = match name.map(verb) {
        None => "pass".to_owned(),
        Some(verb) if negated && listed("contain include match throw", &verb) => {
            format!("not{verb}")
        }
        Some(_) if negated => "notequal".to_owned(),
        Some(verb) if verb.is_empty() => "equal".to_owned(),
        Some(verb) => verb,
    };
    claim::of_call(code, &verb, operands)
}

/// A line of shell or Ruby that checks something.
fn script_line(code: &Code<'_>, at: usize) -> Option<Read> {
    let name = code.at(at);
    let checks = ["assert", "refute", "expect"].iter().any(|start| name.starts_with(start))
        || matches!(name, "[" | "diff" | "cmp" | "grep" | "is" | "ok" | "is_deeply");
    if !checks || !code.starts_line(at) || code.at(at + 1) == "=" {
        return None;
    }
    let line = at..statement_end(code, at);
    if name == "assert" {
        return claims(claim::of_condition(
            code,
            code.split(at + 1..line.end, ",").into_iter().next()?,
        ));
    }
    claims(vec![Claim::new(Strength::Exact, code.split(line, "||").into_iter().take(1).collect())])
}

fn is_ignored(code: &Code<'_>, at: usize) -> bool {
    code.level(at..statement_end(code, at))
        .any(|at| code.at(at) == "||" && matches!(code.at(at + 1), "true" | ":"))
}

fn helper_call(version: &Version<'_>, at: usize, helpers: &HashSet<&str>) -> Option<Read> {
    let code = &version.code;
    let open = call(code, at)?;
    let name = code.at(at).trim_start_matches('_');
    let on_self = matches!(code.before(at, 2), "self" | "this") && code.before(at, 1) == ".";
    let statement = if on_self { at - 2 } else { at };
    let is_own = on_self || code.before(at, 1) != ".";
    let sounds_like = ["check", "verify", "expect"].iter().any(|start| name.starts_with(start));
    let defines = version.outline.units_at(at).next().is_some_and(|unit| unit.named_at == at);
    let is_helper =
        is_own && helpers.contains(code.at(at)) || sounds_like && code.starts_line(statement);
    opaque(arguments(code, open)).filter(|_| is_helper && !defines)
}
