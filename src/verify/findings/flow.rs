//! Whether an assertion is reached, and whether its failure would be heard.

use std::collections::HashMap;
use std::ops::Range;

use super::file::Version;
use super::literal::value;
use super::outline::{Block, REACH, Role};
use crate::change::classify::lex::{Code, Kind, Lang};

/// What stands between a test and one of its assertions, from least to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Obstacle {
    None,
    Condition,
    EarlyReturn,
    Swallowed,
    NeverRun,
}

impl Obstacle {
    pub fn effect(self) -> &'static str {
        match self {
            Self::None | Self::Condition => "now runs only under a condition",
            Self::EarlyReturn => "now comes after an early return",
            Self::Swallowed => "can no longer fail the test, since its failure is caught",
            Self::NeverRun => "is now never run",
        }
    }
}

/// The condition of an `if` or `else if` block, without its parentheses.
pub fn condition(code: &Code<'_>, block: &Block) -> Option<Range<usize>> {
    let start = block.header.start + usize::from(code.at(block.header.start) == "else");
    let found = matches!(code.at(start), "if" | "elif" | "elsif" | "unless");
    found.then(|| unwrapped(code, start + 1..block.header.end))
}

/// `range` without the parentheses that enclose all of it.
pub fn unwrapped(code: &Code<'_>, mut range: Range<usize>) -> Range<usize> {
    for _ in 0..4 {
        if range.len() >= 2 && code.at(range.start) == "(" && code.after(range.start) == range.end {
            range = code.inside(range.start);
        }
    }
    range
}

/// The condition of the `if (...)` that stands right before `at`, without braces.
fn inline_condition(code: &Code<'_>, at: usize) -> Option<Range<usize>> {
    let receivers = (0..3).take_while(|step| code.before(at, 2 * step + 1) == ".").count();
    let close = at.checked_sub(2 * receivers + 1)?;
    let open = code.partner(close);
    let found = code.at(close) == ")" && code.before(open, 1) == "if";
    (found && matches!(code.lang, Lang::Js | Lang::Braces)).then(|| code.inside(open))
}

/// The condition that `at` stands directly under.
pub fn own_condition(version: &Version<'_>, at: usize) -> Option<Range<usize>> {
    inline_condition(&version.code, at).or_else(|| {
        condition(&version.code, &version.outline.blocks[version.outline.blocks_at(at).next()?])
    })
}

/// Whether something that is not a constant decides if `at` is reached.
pub fn is_conditional(version: &Version<'_>, at: usize) -> bool {
    let code = &version.code;
    let varies = |test: Range<usize>| test.len() != 1 || value(code, test.start).is_none();
    inline_condition(code, at).is_some_and(varies)
        || version.outline.blocks_at(at).any(|index| {
            let block = &version.outline.blocks[index];
            let branches = ["else", "except", "catch", "switch", "case", "match"];
            branches.contains(&code.at(block.header.start))
                || condition(code, block).is_some_and(varies)
        })
}

pub struct Flow<'v> {
    version: &'v Version<'v>,
    /// What each block puts in the way, by itself.
    obstacles: Vec<Obstacle>,
    /// The first bare `return` or `continue` of a block that is a function or a loop.
    exits: HashMap<usize, usize>,
}

impl<'v> Flow<'v> {
    pub fn new(version: &'v Version<'v>) -> Self {
        let Version { code, outline, .. } = version;
        let starts: HashMap<usize, &Block> =
            outline.blocks.iter().map(|block| (block.header.start, block)).collect();
        let mut obstacles: Vec<Obstacle> =
            outline.blocks.iter().map(|block| obstacle(code, block, &starts)).collect();
        for at in never_called(version) {
            let body = outline.blocks.partition_point(|block| block.body.start <= at);
            obstacles.iter_mut().skip(body).take(1).for_each(|it| *it = Obstacle::NeverRun);
        }
        let mut exits = HashMap::new();
        for at in version.test_tokens().filter(|&at| leaves(code, at)) {
            let openers: &[&str] = match code.at(at) {
                "return" => &["def", "fn", "func", "function", "=>", "|", "||"],
                _ => &["for", "while", "loop"],
            };
            let opens = |index: &usize| {
                let header = &outline.blocks[*index].header;
                let is_named =
                    outline.units_at(at).next().is_some_and(|it| header.contains(&it.named_at));
                condition(code, &outline.blocks[*index]).is_none()
                    && (is_named
                        || code.level(header.clone()).any(|at| openers.contains(&code.at(at))))
            };
            if let Some(block) = outline.blocks_at(at).find(opens) {
                exits.entry(block).or_insert(at);
            }
        }
        Self { version, obstacles, exits }
    }

    /// The worst obstacle before `at`. With `own_if`, the innermost `if` is part of the
    /// assertion, as it is in Go.
    pub fn obstacle(&self, at: usize, own_if: bool) -> Obstacle {
        let Version { code, outline, .. } = self.version;
        let inline = inline_condition(code, at);
        let skipped = usize::from(own_if && inline.is_none());
        let around = outline.blocks_at(at).skip(skipped).map(|block| {
            let left = self.exits.get(&block).is_some_and(|exit| *exit < at);
            self.obstacles[block].max(if left { Obstacle::EarlyReturn } else { Obstacle::None })
        });
        let inline = inline.filter(|_| !own_if).map(|test| under(code, test));
        around.chain(inline).max().unwrap_or(Obstacle::None)
    }
}

/// The names of functions inside tests that nothing calls, and of Python tests that a later
/// definition replaces.
fn never_called(version: &Version<'_>) -> Vec<usize> {
    let Version { code, outline, .. } = version;
    let mut uses: HashMap<&str, usize> = HashMap::new();
    code.tokens.iter().for_each(|token| *uses.entry(token.text).or_default() += 1);
    let last: HashMap<_, _> =
        outline.units.iter().map(|it| (outline.key(it), it.named_at)).collect();
    let unused = outline.units.iter().filter(|unit| match unit.role {
        Role::Function => {
            let in_test = unit.parent.is_some_and(|it| outline.units[it].role == Role::Test);
            let declared =
                matches!(code.before(unit.named_at, 1), "def" | "fn" | "function" | "const");
            in_test
                && declared
                && code.at(unit.span.start) != "@"
                && uses.get(unit.name.as_str()) == Some(&1)
        }
        _ => code.lang == Lang::Python && last.get(&outline.key(unit)) > Some(&unit.named_at),
    });
    unused.map(|unit| unit.named_at).collect()
}

fn leaves(code: &Code<'_>, at: usize) -> bool {
    let next = at + 1;
    let bare = code.starts_line(next) || matches!(code.at(next), ";" | "}" | "None" | "done");
    match code.at(at) {
        "return" => {
            bare || code.reads(next, &["Ok", "(", "("]) || code.reads(next + 1, &[".", "end"])
        }
        "continue" | "break" => true,
        _ => false,
    }
}

fn under(code: &Code<'_>, test: Range<usize>) -> Obstacle {
    let alone = test.len() == 1 || matches!(code.at(test.start + 1), "and" | "&&");
    match value(code, test.start).as_deref() {
        Some("false" | "0" | "null") if alone => Obstacle::NeverRun,
        _ => Obstacle::Condition,
    }
}

fn obstacle(code: &Code<'_>, block: &Block, starts: &HashMap<usize, &Block>) -> Obstacle {
    if let Some(test) = condition(code, block) {
        let is_main = code.at(test.start) == "__name__";
        return if is_main { Obstacle::None } else { under(code, test) };
    }
    let mentions =
        |words: &[&str]| block.header.clone().take(REACH).any(|at| words.contains(&code.at(at)));
    let swallows = match code.at(block.header.start) {
        "else" => return Obstacle::Condition,
        "while" if mentions(&["False", "false"]) => return Obstacle::NeverRun,
        "try" | "begin" => handlers(code, block, starts).any(|it| swallows(code, it)),
        "with" => mentions(&["AssertionError"]) || mentions(&["suppress"]) && mentions(BROAD),
        _ => code.before(block.header.start, 2) == "catch_unwind",
    };
    if swallows { Obstacle::Swallowed } else { Obstacle::None }
}

const BROAD: &[&str] = &["AssertionError", "Exception", "BaseException", "Throwable", "Error"];

fn handlers<'b>(
    code: &'b Code<'_>,
    block: &'b Block,
    starts: &'b HashMap<usize, &Block>,
) -> impl Iterator<Item = &'b Block> {
    let next = |block: &&Block| {
        let start = block.body.end + usize::from(code.at(block.body.end) == "}");
        starts
            .get(&start)
            .copied()
            .filter(|_| matches!(code.at(start), "except" | "catch" | "rescue"))
    };
    std::iter::successors(next(&block), next).take(8)
}

fn swallows(code: &Code<'_>, handler: &Block) -> bool {
    let broad = code.lang == Lang::Js
        || handler.header.len() == 1
        || handler.header.clone().take(REACH).any(|at| BROAD.contains(&code.at(at)));
    let passes_on = handler.body.clone().take(4 * REACH).any(|at| {
        let word = code.at(at).to_ascii_lowercase();
        let hands_over = matches!(&*word, "done" | "reject" | "end" | "error")
            && code.at(at + 2) != ")"
            && code.before(at, 2) != "console";
        let reports = ["raise", "throw", "fail", "assert", "expect", "iferror"];
        code.is(at, Kind::Word) && (hands_over || reports.iter().any(|it| word.starts_with(it)))
    });
    broad && !passes_on
}
