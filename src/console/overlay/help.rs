//! Builds the help from the tables of keys and commands.

use crate::console::commands;
use crate::console::keys::{Action, Binding, GROUPS, Keymap, Scope};
use crate::console::widgets::{Para, StyledLine, Tone};

/// A heading and its lines, for each group of keys that work on this screen; then the commands.
pub fn sections(scope: Scope, keys: &Keymap) -> Vec<Vec<Para<'static>>> {
    let line = |keys: String, width, help| {
        Para::led(StyledLine::new(Tone::Key, keys).padded(width).space(), Tone::Text, help)
    };
    let binding = |binding: &Binding| {
        let labels = keys.labels(binding.action);
        (binding.scopes.contains(&scope) && !labels.is_empty())
            .then(|| line(labels.join(" "), 12, binding.help))
    };
    let mut sections = Vec::new();
    for (title, bindings) in GROUPS {
        let mut lines: Vec<Para<'_>> = bindings.iter().filter_map(binding).collect();
        if bindings.iter().any(|binding| binding.action == Action::Quit) {
            lines.push(line("Ctrl-c".to_owned(), 12, "Stop the live run"));
        }
        if !lines.is_empty() {
            lines.insert(0, Para::new(Tone::Title, *title));
            sections.push(lines);
        }
    }
    let sigil = if scope == Scope::Home { "/".to_owned() } else { keys.label(Action::Command) };
    let commands = commands::all()
        .map(|command| line(format!("{sigil}{}", command.usage()), 22, command.help));
    sections.push([Para::new(Tone::Title, "Commands")].into_iter().chain(commands).collect());
    sections
}

/// Deals the sections into `count` columns of about one height, keeping their order.
pub fn columns(sections: Vec<Vec<Para<'static>>>, count: usize) -> Vec<Vec<Para<'static>>> {
    let share = sections.iter().map(|section| section.len() + 1).sum::<usize>().div_ceil(count);
    let (mut columns, mut dealt) = (vec![Vec::new(); count], 0);
    for section in sections {
        let column: &mut Vec<Para<'_>> =
            &mut columns[((dealt + section.len() / 2) / share).min(count - 1)];
        dealt += section.len() + 1;
        column.extend((!column.is_empty()).then(Para::blank));
        column.extend(section);
    }
    columns
}
