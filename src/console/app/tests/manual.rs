//! docs/reference/console.md lists exactly the keys and commands that there are.

use crate::console::commands;
use crate::console::keys::GROUPS;

#[track_caller]
fn assert_documented(heading: &str, rows: impl Iterator<Item = String>) {
    let table = format!("{heading}\n|---|---|---|\n{}\n", rows.collect::<String>());
    let manual = include_str!("../../../../docs/reference/console.md");
    assert!(manual.contains(&table), "docs/reference/console.md should hold:\n\n{table}");
}

#[test]
fn the_manual_lists_every_key() {
    for (title, bindings) in GROUPS {
        let rows = bindings.iter().map(|binding| {
            format!(
                "| `{}` | {} | `{}` |\n",
                binding.keys.replace(' ', "` `"),
                binding.help,
                binding.name
            )
        });
        assert_documented(&format!("### {title}\n\n| Keys | Does | Action |"), rows);
    }
}

#[test]
fn the_manual_lists_every_command() {
    let rows = commands::all().map(|command| {
        let aliases: Vec<String> =
            command.aliases.iter().map(|alias| format!("`{alias}`")).collect();
        format!(
            "| `{}` | {} | {} |\n",
            command.usage().replace('|', "\\|"),
            command.help,
            aliases.join(" ")
        )
    });
    assert_documented("| Command | Does | Also |", rows);
}
