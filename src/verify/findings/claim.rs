//! Works out what an assertion claims and how strictly, whichever library spells it.
//!
//! A call's name is reduced to a verb, so that `assertIn`, `toContain` and `must_include` can be
//! looked up in the same lists. A condition is read by its operators. A verb that is in no list
//! is taken for an exact comparison.

use crate::change::classify::names::listed;
use crate::language::{Node, Part, Tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    /// It cannot fail.
    Vacuous,
    /// It says that there is a value, of some type, or that it differs from one other.
    Presence,
    /// It checks a part, a bound or an approximation.
    Partial,
    Exact,
}

pub struct Claim<'d> {
    pub strength: Strength,
    /// It says no more than "true" or "empty", so it may be an exact check spelt another way.
    pub is_plain: bool,
    pub expects_error: bool,
    /// It grows as more results are accepted: a tolerance, a bound, or a number of exceptions.
    pub slack: Option<f64>,
    pub operands: Vec<Node<'d>>,
}

pub const AND: &[&str] = &["&&", "and"];
pub const OR: &[&str] = &["||", "or"];

const TRUTH: &str = "that true ok truthy";
const FALSEHOOD: &str = "false notok falsy falsey";
const PARTIAL: &str = "in contain contains containequal include includes includeequal match matches \
    matchobject regex regexp regexpmatches startswith endswith startwith endwith hasprefix \
    hassuffix has haveproperty property havelength length lengthof len subset containsstring \
    objectcontaining arraycontaining stringcontaining stringmatching looseequal deeplooseequal like \
    countequal elementsmatch any oneof search errorcontains hassize havecount count haskey havekey \
    hasitem hasitems containskey containkey stringcontainsstring between inrange positive negative \
    unlike";
const PRESENCE: &str = "notnone notnull notnil defined exist exists notempty instance instanceof \
    typeof istype issome isok iserr called havebeencalled calledonce anything hasattr callable \
    notequal notequals ne isnot notstrictequal notdeepequal notsame notdeepstrictequal arenotequal \
    notequalto notnullvalue notbe notbenull notbeempty notblank notzero present a an akindof kindof \
    aninstanceof oftype respondto isnt isaok canok";
const APPROXIMATE: &str = "approx almostequal almostequals closeto close allclose indelta \
    inepsilon near approximately arrayalmostequal relativeeq absdiffeq";
const ABOVE: &str = "greater greaterequal greaterthan greaterthanorequal greaterthanorequalto \
    above least gt ge > >=";
const BELOW: &str =
    "less lessequal lessthan lessthanorequal lessthanorequalto below most lt le < <=";
const RAISES: &str = "raises raisesregex raisesregexp throws throw throwerror throwsasync rejects \
    warns warnsregex raise raiseerror raiseexception throwsa throwserror thrown";
/// Links of a chain that describe or narrow the subject, and claim nothing.
const CONNECTIVES: &str = "as describedAs withFailMessage extracting usingRecursiveComparison \
    Should should to";

/// Assertions can nest, so each operand is read only this far.
pub fn tokens(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.tokens().take(400)
}

/// The operator and the operands of a binary expression. Where a grammar makes the operator a
/// child like the operands, the query captures it as the name.
pub fn binary(node: Node<'_>) -> (&str, Vec<Node<'_>>) {
    let named = node.part(Part::Name).filter(|_| node.is(Tag::Binary));
    let operands = node.children().filter(|child| Some(*child) != named);
    (named.map_or(node.operator(), Node::text), operands.collect())
}

/// As [`Node::split_at`], and also at named operators in an expression of moderate size.
pub fn split<'d>(test: Node<'d>, operators: &[&str]) -> Vec<Node<'d>> {
    let further = |part: Node<'d>| match binary(part) {
        (operator, operands) if operators.contains(&operator) && part.size() < 400 => {
            operands.into_iter().flat_map(|operand| split(operand, operators)).collect()
        }
        _ => vec![part],
    };
    test.split_at(operators).into_iter().flat_map(further).collect()
}

/// A function's name as the lists above spell it.
fn verb(name: &str) -> String {
    let name = name.to_ascii_lowercase().replace('_', "");
    let prefixes = "debug prop test ck boost xct assert expect require check should must to be";
    let verb =
        prefixes.split(' ').fold(&*name, |rest, start| rest.strip_prefix(start).unwrap_or(rest));
    match verb.strip_prefix("refute").or(verb.strip_prefix("wont")) {
        Some("") => "false".to_owned(),
        Some(rest) => format!("not{}", rest.trim_start_matches("be")),
        None if verb == "not" => "notequal".to_owned(),
        None => verb.to_owned(),
    }
}

fn means(list: &str, verb: &str) -> bool {
    listed(list, verb) || verb.strip_prefix("is").is_some_and(|rest| listed(list, rest))
}

impl<'d> Claim<'d> {
    pub fn new(strength: Strength, operands: Vec<Node<'d>>) -> Self {
        Self { strength, is_plain: false, expects_error: false, slack: None, operands }
    }

    fn partial(operands: Vec<Node<'d>>, slack: Option<f64>) -> Self {
        Self { slack, ..Self::new(Strength::Partial, operands) }
    }
}

/// The claims of a call such as `assertEqual(a, b)`.
pub fn of_call(call: Node<'_>) -> Vec<Claim<'_>> {
    let (subject, mut operands) = (call.part(Part::Subject), call.arguments());
    if let Some(receiver) = subject.filter(|subject| subject.start() == call.start()) {
        operands.insert(0, receiver);
    }
    of_verb(&verb(call.name()), operands, subject.is_some())
}

/// The claims of `expect(a).not.to.equal(b)`, `a.Should().Be(b)` or `assertThat(a, is(b))`.
pub fn of_chain(start: Node<'_>) -> Vec<Claim<'_>> {
    let first = start.arguments().first().copied();
    let subject = start.part(Part::Subject).or(first).unwrap_or(start);
    // Dart's `expect(a, b)` and Scala's `a shouldBe b` hold their own matcher or expected value.
    match (start.part(Part::Condition), start.part(Part::Value)) {
        (Some(matcher), _) => return of_matcher(subject, matcher, false),
        (None, Some(expected)) => return vec![equality(vec![subject, expected])],
        (None, None) => {}
    }
    let continues =
        |link: &Node<'_>| link.start() == start.start() && link.is_any(&[Tag::Call, Tag::Member]);
    let links: Vec<_> =
        [start].into_iter().chain(start.ancestors().take_while(continues)).collect();
    let (mut claims, mut negated) = (Vec::new(), false);
    for link in &links {
        negated |= listed("not not_to to_not should_not", link.name());
        let mut arguments = link.arguments().into_iter();
        let matcher = match link.name() {
            "to" | "not_to" | "to_not" | "should" | "should_not" => arguments.next(),
            "assertThat" | "That" => arguments.nth(1).filter(|matcher| !matcher.is(Tag::String)),
            name if *link == start || listed(CONNECTIVES, name) => None,
            _ => Some(*link).filter(|link| link.is(Tag::Call) || links.last() == Some(link)),
        };
        claims
            .extend(matcher.into_iter().flat_map(|matcher| of_matcher(subject, matcher, negated)));
    }
    match start.parent() {
        _ if !claims.is_empty() => claims,
        _ if start.name() == "That" => of_condition(subject),
        Some(comparison) if comparison.is(Tag::Binary) => of_condition(comparison),
        _ => vec![Claim::new(Strength::Vacuous, vec![subject])],
    }
}

fn of_matcher<'d>(subject: Node<'d>, matcher: Node<'d>, negated: bool) -> Vec<Claim<'d>> {
    let (receiver, arguments) = (matcher.part(Part::Receiver), matcher.arguments());
    let (verb, arguments) = match (matcher.name(), receiver, &arguments[..]) {
        // These are Hamcrest's `is(notNullValue())`, and RSpec's `be > 5` and `be_within(1).of(5)`.
        ("is", None, [inner]) if inner.is(Tag::Call) => (verb(inner.name()), inner.arguments()),
        _ if matcher.is(Tag::Binary) => {
            (matcher.operator().to_owned(), matcher.children().skip(1).collect())
        }
        ("of", Some(within), _) => ("indelta".to_owned(), [arguments, within.arguments()].concat()),
        (name, ..) => (verb(name), arguments),
    };
    let verb = match negated || receiver.is_some_and(|receiver| receiver.name() == "Not") {
        true if listed("contain include match throw raiseerror", &verb) => format!("not{verb}"),
        true => "notequal".to_owned(),
        false if verb.is_empty() && !arguments.is_empty() => "equal".to_owned(),
        false => verb,
    };
    of_verb(&verb, [vec![subject], arguments].concat(), true)
}

/// With `has_subject`, the first operand is known to be what is tested.
fn of_verb<'d>(verb: &str, mut operands: Vec<Node<'d>>, has_subject: bool) -> Vec<Claim<'d>> {
    let number = |index: usize| tokens(*operands.get(index)?).last()?.number();
    let first = operands.first().copied();
    let (strength, slack) = if verb.is_empty() || means(TRUTH, verb) {
        return first.map(of_condition).unwrap_or_default();
    } else if means(FALSEHOOD, verb) {
        return first.map(denial).into_iter().collect();
    } else if listed(RAISES, verb) {
        return vec![raises(verb, operands, has_subject)];
    } else if means(APPROXIMATE, verb) {
        let places =
            number(2).filter(|places| places.fract() == 0.0 && listed("almostequal closeto", verb));
        (
            Strength::Partial,
            tolerance(&operands).or(places.map(decimals)).or(number(2)).or(Some(1e-7)),
        )
    } else if means(ABOVE, verb) {
        (Strength::Partial, number(1).map(|bound| -bound))
    } else if means(BELOW, verb) {
        (Strength::Partial, number(1))
    } else if means(PRESENCE, verb) {
        (Strength::Presence, None)
    } else if means(PARTIAL, verb) || verb.starts_with("not") || verb.starts_with("doesnotcontain")
    {
        (Strength::Partial, None)
    } else if verb == "pass" {
        (Strength::Vacuous, None)
    } else {
        // What follows the two values is a message.
        operands.truncate(if verb.contains("called") { usize::MAX } else { 2 });
        return vec![equality(operands)];
    };
    let is_plain = ["len", "size", "count"].iter().any(|measure| verb.contains(measure))
        && verb != "countequal";
    vec![Claim { is_plain, slack, ..Claim::new(strength, operands) }]
}

/// Gives one claim for each part of a conjunction.
pub fn of_condition(test: Node<'_>) -> Vec<Claim<'_>> {
    let (test, choices) = (test.unwrapped(), split(test, OR));
    let is_true =
        |choice: &Node<'_>| choice.value().is_some_and(|value| !listed("false 0 null []", &value));
    if choices.iter().any(is_true) || test.is(Tag::Tuple) {
        vec![Claim::new(Strength::Vacuous, vec![test])]
    } else if choices.len() > 1 {
        vec![Claim::partial(vec![test], Some(choices.len() as f64))]
    } else {
        split(test, AND).into_iter().map(comparison).collect()
    }
}

/// The claim that `test` is false.
pub fn denial(test: Node<'_>) -> Claim<'_> {
    let (test, parts) = (test.unwrapped(), split(test, AND));
    // `err != nil || got != want` fails on either difference.
    let differs = |choice: &Node<'_>| matches!(binary(*choice).0, "!=" | "!==");
    if parts.iter().any(|part| part.value().is_some_and(|value| value == "false")) {
        Claim::new(Strength::Vacuous, vec![test])
    } else if parts.len() > 1 {
        Claim::partial(vec![test], None)
    } else if differs(&test) {
        equality(binary(test).1)
    } else if split(test, OR).iter().any(differs) {
        Claim::new(Strength::Exact, vec![test])
    } else if let Some(operand) = negated(test) {
        comparison(operand)
    } else if matches!(test.operator(), "<" | "<=" | ">" | ">=") {
        bound(test, test.operator().starts_with('>'))
    } else {
        Claim { is_plain: true, ..Claim::new(Strength::Presence, vec![test]) }
    }
}

fn negated(test: Node<'_>) -> Option<Node<'_>> {
    test.is(Tag::Not).then(|| test.children().next().map(Node::unwrapped))?
}

fn comparison(test: Node<'_>) -> Claim<'_> {
    let core = negated(test).unwrap_or(test);
    let called = if core.is(Tag::Call) { verb(core.name()) } else { String::new() };
    let (operator, operands) = binary(core);
    match operator {
        "==" | "===" | "is" | "eq" if core == test => equality(operands),
        "!=" | "!==" | "ne" | "is not" | "instanceof" => Claim::new(Strength::Presence, vec![test]),
        "<" | "<=" | ">" | ">=" => bound(test, operator.starts_with('<') == (core == test)),
        "in" | "not in" => Claim::partial(vec![test], None),
        _ if means(APPROXIMATE, &called) => {
            Claim::partial(vec![test], tolerance(&[test]).or(Some(1e-7)))
        }
        _ if listed(PARTIAL, called.trim_end_matches('?')) && called != "len" => {
            Claim::partial(vec![test], None)
        }
        _ => Claim {
            is_plain: !means(PRESENCE, &called),
            ..Claim::new(Strength::Presence, vec![test])
        },
    }
}

fn bound(test: Node<'_>, is_upper: bool) -> Claim<'_> {
    let limit = tokens(test).last().and_then(Node::number);
    Claim::partial(vec![test], limit.map(|limit| if is_upper { limit } else { -limit }))
}

fn equality(operands: Vec<Node<'_>>) -> Claim<'_> {
    if let [left, right] = operands[..]
        && left.size().min(right.size()) < 400
        && Node::spell(tokens(left)) == Node::spell(tokens(right))
    {
        return Claim::new(Strength::Vacuous, operands);
    }
    let mentions =
        |word| operands.iter().copied().flat_map(tokens).any(|token| token.text() == word);
    if mentions("approx") {
        let slack = tolerance(&operands).or(Some(1e-7));
        return Claim::partial(operands, slack);
    }
    let mut nodes = operands.iter().flat_map(|operand| operand.descendants().take(800));
    let has_wildcard =
        mentions("ANY") || nodes.any(|node| node.text_of(Part::Receiver) == "expect");
    let measures = |operand: &Node<'_>| {
        operand.is_any(&[Tag::Call, Tag::Member]) && matches!(operand.name(), "len" | "length")
            || operand
                .tokens()
                .next()
                .is_some_and(|first| matches!(first.text(), "type" | "typeof"))
    };
    let measured = operands.iter().any(measures);
    let strength = if has_wildcard || measured { Strength::Partial } else { Strength::Exact };
    Claim { is_plain: measured, ..Claim::new(strength, operands) }
}

fn decimals(places: f64) -> f64 {
    10f64.powf(-places)
}

/// The widest tolerance that the operands give by name.
fn tolerance(operands: &[Node<'_>]) -> Option<f64> {
    let nodes = operands.iter().flat_map(|operand| operand.descendants().take(800));
    let given = nodes.filter_map(|node| {
        let amount = node.part(Part::Value)?.number()?;
        let names = "rel abs delta rtol atol rel_tol abs_tol epsilon max_relative";
        match node.text_of(Part::Key) {
            "places" | "decimal" => Some(decimals(amount)),
            name => listed(names, name).then_some(amount),
        }
    });
    given.reduce(f64::max)
}

/// Expecting an error is exact with a message, partial with a type, and mere presence with neither.
fn raises<'d>(verb: &str, operands: Vec<Node<'d>>, has_subject: bool) -> Claim<'d> {
    let expected = operands.get(usize::from(has_subject)).copied();
    let types: Vec<_> = match expected {
        Some(tuple) if tuple.is(Tag::Tuple) => tuple.children().collect(),
        _ => expected.into_iter().collect(),
    };
    let first_words = || types.iter().filter_map(|name| name.tokens().next());
    let broad = "Exception BaseException Throwable Error Warning StandardError";
    let is_broad = types.is_empty() || first_words().any(|word| listed(broad, word.text()));
    let has_message = verb.contains("regex")
        || operands.iter().any(|operand| operand.text_of(Part::Key) == "match")
        || has_subject && first_words().any(|word| !word.is_word())
        || verb == "raiseerror" && operands.len() > 2;
    let strength = match (is_broad, has_message) {
        (true, false) => Strength::Presence,
        (false, true) => Strength::Exact,
        _ => Strength::Partial,
    };
    Claim { expects_error: true, slack: Some(types.len() as f64), ..Claim::new(strength, operands) }
}
