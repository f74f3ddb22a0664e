//! Reads Go, with the idioms of its `testing` package and of testify.

pub const GO: super::Language = super::Language {
    family: "Go",
    extensions: &["go"],
    grammar: Some(|| tree_sitter_go::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: Some(&MUTATION),
    prepare: None,
};

const MUTATION: super::Mutation = super::Mutation {
    queries: &[include_str!("mutants.scm")],
    prelude: "import (PatchDeskProbeOs \"os\"; PatchDeskProbeRuntime \"runtime\"; \
              PatchDeskProbeStrconv \"strconv\"; PatchDeskProbeStrings \"strings\"; \
              PatchDeskProbeSync \"sync\")\n",
    postlude: include_str!("probe.go.in"),
    probe: "PatchDeskProbe(NUMBER)",
    module_step: "",
    // Go refuses a variable that is not used, so these keep the code that they disable.
    forced: ["(false && (CODE))", "(true || (CODE))"],
    truth: ["false", "true"],
    nothing: "PatchDeskProbeZero(CODE)",
    nothing_shown: "<zero value>",
    nothing_needs: "func PatchDeskProbeZero[T any](T) (zero T) { return }\n",
    something: ["PatchDeskProbeOs.ErrInvalid", "<an error>"],
    trap: "(func() bool { if (OTHER) != (CODE) { panic(0) }; return CODE }())",
    // This does not build if what is discarded is no error.
    crashing_discard: Some(|before, after| {
        format!("var lost error; {before}lost{after}; if lost != nil {{ panic(lost) }}")
    }),
    dropped: "if false { CODE }",
    quotes_differ: true,
    synonyms: &[
        ("START _ , _ =", "START"),
        ("START _ =", "START"),
        ("interface { }", "any"),
        ("ioutil . ReadAll", "io . ReadAll"),
        ("ioutil . ReadFile", "os . ReadFile"),
        ("ioutil . WriteFile", "os . WriteFile"),
    ],
    equivalents: &[
        ("$x = $x + $y", "$x += $y"),
        ("$x = $x - $y", "$x -= $y"),
        ("$x = $x * $y", "$x *= $y"),
        ("$x += 1", "$x ++"),
        ("$x -= 1", "$x --"),
        ("for $i , $x := range $from { $to [ $i ] = $x }", "copy ( $to , $from )"),
        ("$x == true", "$x"),
        ("$x == false", "! $x"),
        ("$s [ $a : len ( $s ) ]", "$s [ $a : ]"),
        ("$P . Replace ( $s , $a , $b , -1 )", "$P . ReplaceAll ( $s , $a , $b )"),
        ("$P . Index ( $s , $t ) != -1", "$P . Contains ( $s , $t )"),
        ("$P . Index ( $s , $t ) >= 0", "$P . Contains ( $s , $t )"),
        ("time . Now ( ) . Sub ( $t )", "time . Since ( $t )"),
    ],
    switch: Some([
        "if PatchDeskProbeSwitch == NUMBER {\nfunc() CODE(); return }\n",
        "if PatchDeskProbeSwitch == NUMBER {\nreturn func() RESULT CODE() }\n",
    ]),
};
