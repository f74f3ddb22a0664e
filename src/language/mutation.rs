//! What a language must supply so that its lines can be probed and mutated.
//!
//! `mutants.scm` says which nodes are statements, and which of them can be changed in which way.
//! The templates here say how the result is spelt. In a template, `CODE` stands for the text that
//! is replaced, `NUMBER` for a probe's or a mutant's number, and `PatchDeskProbe` for a name that
//! no other file uses.

/// Stands for the path of the folder that a check shares with the host.
pub const EXCHANGE: &str = "PATCH_DESK_EXCHANGE_FOLDER";
pub const PROBE_NAME: &str = "PatchDeskProbe";

pub struct Mutation {
    pub(super) queries: &'static [&'static str],
    /// Goes at the top of a file that has probes, and the next field goes at its end. Together they
    /// define a function that appends a line to `hits` in the exchange folder, with tabs between a
    /// probe's number and as much as is known of the running test: its name, file and line.
    pub prelude: &'static str,
    pub postlude: &'static str,
    /// The expression that calls that function.
    pub probe: &'static str,
    /// What goes before the name of that function for each module around it in the same file.
    pub module_step: &'static str,
    /// A condition that is forced to be false, and one that is forced to be true.
    pub forced: [&'static str; 2],
    pub truth: [&'static str; 2],
    /// A value that holds nothing, and how a person would call that.
    pub nothing: &'static str,
    pub nothing_shown: &'static str,
    /// What the file needs at its end for `nothing` to build.
    pub nothing_needs: &'static str,
    /// A value to put in the place of one that holds nothing, and how a person would call that.
    pub something: [&'static str; 2],
    /// A condition that crashes if `OTHER` would have another value.
    pub trap: &'static str,
    /// Makes a discard crash where it would go on, from its text before and after its subject.
    pub crashing_discard: Option<fn(&str, &str) -> String>,
    /// A statement that is dropped.
    pub dropped: &'static str,
    /// Whether an escape means one thing between single quotes and another between double ones.
    pub quotes_differ: bool,
    /// Runs of tokens, each with another that means the same wherever both build. `START` stands
    /// for the start of a statement.
    pub synonyms: &'static [(&'static str, &'static str)],
    /// Shapes of a whole expression or statement, each with another that means the same wherever
    /// both build. Spaces set their tokens apart, and a hole such as `$x` stands for any one node.
    pub equivalents: &'static [(&'static str, &'static str)],
    /// For a compiled language, the code at the top of a function that runs a mutated copy of its
    /// body if the file `switch` holds that mutant's number. All mutants then share one build. The
    /// first form is for a function that declares no `RESULT`.
    pub switch: Option<[&'static str; 2]>,
}
