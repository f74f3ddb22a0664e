//! Lists the languages that have no grammar here. Their files count as code, and are read by line.

pub const OTHER: super::Language = super::Language {
    family: "other",
    extensions: &["kt", "kts", "scala", "groovy", "swift", "dart", "pl", "pm", "t", "ex", "exs"],
    grammar: None,
    layout: "",
    queries: &[],
    prepare: None,
};
