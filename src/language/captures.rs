//! The names that a query may capture. `@skip_if` in a query is [`Tag::SkipIf`] here.
//!
//! A tag says what a node is, and a node can have several. A part names a piece of each tagged
//! node of the same match, and a later pattern overrides an earlier one's part. A capture that
//! starts with `_` serves only the pattern's own predicates.

use strum::EnumString;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Tag {
    // These belong in `layout.scm`.
    /// A comment, or a docstring.
    Comment,
    /// A comment that a tool obeys, which makes it code.
    Directive,
    /// A string, a character, a regular expression or a here-document.
    String,
    /// A block of tests in a source file.
    InlineTests,
    /// An attribute that makes its function a test.
    TestAttribute,

    // These belong in `syntax.scm`.
    Number,
    /// A sequence of statements.
    Block,
    /// A node that stands for its child when it has only one, as parentheses do.
    Wrapper,
    Tuple,
    /// A call, with a `name`, and perhaps a `receiver` and `arguments`.
    Call,
    /// An access to a `name` of a `receiver`.
    Member,
    Binary,
    Not,
    /// An assignment of a `value` to a `key`.
    Assignment,
    /// An argument that has a `key` and a `value`.
    Keyword,
    /// An entry of a map, with a `key` and a `value`.
    Pair,
    /// An arm of a switch, with a `key`, and with a `value` unless its statements are its children.
    Arm,
    /// An `if` of any form, with a `condition` and a `body`.
    Branch,
    /// A branch whose body runs when its condition is false.
    Unless,
    /// The child of a branch that runs when its body does not.
    Else,
    /// The start of sibling nodes that are built only under a `condition`, and their end.
    RegionStart,
    RegionEnd,
    Loop,
    /// A clause with a `body`, which catches what the siblings above it throw.
    Handler,
    /// A `return`, perhaps with a `value`.
    Return,
    /// A `break` or a `continue`.
    Jump,
    Closure,
    /// These three are definitions. Each has a `title`, and a function has a `body`.
    Function,
    Test,
    Group,
    /// A node that belongs to the definition which follows it as a sibling.
    Decorator,
    /// Bracketed text that the grammar leaves as tokens, and that is parsed again as code.
    Reparse,

    // These belong in `findings.scm`.
    /// A statement that asserts its first child.
    Assert,
    /// A call whose name says what it asserts about its arguments, and about its `subject`.
    Assertion,
    /// The start of a chain such as `expect(a).toBe(b)`. The `subject` defaults to its argument.
    Expectation,
    /// A command whose failure fails a script.
    Check,
    /// Code that fails the test outright.
    Failure,
    /// Code that counts as a failure only directly under a condition, as a `throw` does.
    Abort,
    /// An argument that is no operand, or a conditional marker or an exit that is no finding.
    Ignored,
    /// A table that a test loops over.
    Rows,
    /// A table whose rows the runner reports as tests, and one such row.
    Cases,
    Case,
    /// Code whose failure is discarded, that never runs, or that only some builds have.
    Swallowed,
    Unreachable,
    Guarded,
    /// A definition that a later one of the same name replaces.
    Replaceable,
    /// These six are markers on tests. The one on a call overrides the one on its callee.
    Skip,
    SkipIf,
    /// Leaves a test out of some builds. Per-test results show whether this is one of them.
    BuildIf,
    Only,
    Fails,
    FailsIf,
    /// A marker that counts only among the arguments of a test or a group.
    Metadata,
    /// Code that ends the process as a success.
    Exit,
    /// An exit that nothing can catch, and that no command needs.
    AbruptExit,
    /// An exit that a test runner catches and reports as a failure.
    CaughtExit,
    /// A script's exit, which is the usual way for a script to end.
    ScriptExit,
    /// Code that asks whether it is being tested. The second tag counts only inside a function.
    Detection,
    LocalDetection,
    /// Code that reads the call stack.
    StackRead,
    /// Code that interferes with the test runner.
    Tampering,
    /// The name of something in a test file that decides what runs.
    Hook,
    /// The name in a definition that could shadow an assertion.
    Shadow,
    /// An expression that gives the operating system or the runtime's version.
    Platform,

    // These belong in `mutants.scm`. Each of the first four is judged by itself.
    /// A statement in a block, before which a probe can stand.
    Statement,
    /// A part of a larger statement, or a member of a class, before which no probe can stand.
    Clause,
    /// A body without braces, which needs them to take a probe.
    Lone,
    /// A function's body that is one expression.
    LoneValue,
    /// A statement before which no probe can stand after all, or code that cannot call one.
    NoProbe,
    Constant,
    /// An attribute that leaves its statement out of some builds.
    BuildCondition,
    /// What must stay at the top of a file.
    Preamble,
    /// A module within a file.
    Module,
    /// A statement that declares something and does nothing.
    Declaration,
    /// A declaration whose place among its siblings gives it a value.
    Ordered,
    /// A declaration that changes the meaning of the siblings after it.
    Shifts,
    /// A declaration that is part of a format in which values are stored or sent.
    Stored,
    /// A statement that only introduces its body.
    Header,
    /// Text that cannot alter behaviour, unless it is in a statement that is `Typed`.
    Annotation,
    Typed,
    ExportedType,
    /// A comment or an attribute that silences a checker.
    Suppression,
    /// Punctuation that has a meaning where it usually has none.
    Significant,
    /// A statement that imports, each name that it binds, and a bracketed list of such names.
    Import,
    Imported,
    List,
    /// A statement that only lists names to export, and such a list that rules out all other names.
    Exports,
    Exclusive,
    /// A statement that loads the file `name`, and binds no name itself.
    Require,
    /// A name where it is bound, and a name that is looked up in an object.
    Parameter,
    Local,
    Property,
    Operator,
    /// The condition of a loop, and a condition that is not part of a branch.
    Repeat,
    Guard,
    /// A value that a statement returns or stores, and a value in a list or a map.
    Outcome,
    Entry,
    /// An entry of an object that has no value of its own to replace.
    MemberEntry,
    Droppable,
    Raise,
    /// A statement that only logs, and code that only words a message.
    Logging,
    Wording,
    /// Logging that is the output of a command-line program, and logging that may stop any program.
    Printing,
    Stopping,
    /// Code that catches every error, perhaps with a `body` that handles it and a `key` that names it.
    CatchAll,
    /// Code that goes on where a call has failed or has given nothing. If it has a `subject`, that is
    /// the piece which can be made to crash instead.
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Name,
    Receiver,
    Arguments,
    Key,
    Value,
    Condition,
    Body,
    Title,
    Subject,
}

impl Tag {
    /// This tag as a member of a set of tags.
    pub(super) const fn bit(self) -> u128 {
        1 << self as u32
    }
}
