//! Tells the imports that only bring or drop a name from those that can alter behaviour.
//!
//! An import matters if it gives a name that the file already used another origin, if it is there
//! for what the module does as it loads, or if it moves past code that sets up the environment.

use std::collections::{HashMap, HashSet};

use super::statements::Statement;
use crate::language::{Node, Tag};
use crate::util::pattern::{Pattern, pattern};

static SET_UP: Pattern = pattern!(
    r"^(?:os\.environ(?:\[|\.setdefault|\.update)|sys\.path\.|process\.env\.|django\.setup|load_dotenv",
    r#"|(?:import |require\()["']dotenv|dotenv\.config)"#
);

/// What one version of a file imports, and the names that the rest of it uses.
pub struct Imports<'s> {
    origins: HashMap<&'s str, HashSet<String>>,
    used: HashSet<&'s str>,
    /// The names that it uses outside annotations, or exports.
    in_code: HashSet<&'s str>,
    /// How many statements set up the environment in which later imports load.
    set_ups: usize,
    /// For each name that is imported at the top of the file, how many of those come first.
    set_ups_before: HashMap<&'s str, usize>,
}

impl<'s> Imports<'s> {
    pub fn of(file: &'s Statement<'s>) -> Self {
        let (imports, rest): (Vec<_>, Vec<_>) =
            file.all().into_iter().partition(|statement| statement.node.is(Tag::Import));
        let mut origins: HashMap<&str, HashSet<String>> = HashMap::new();
        for (name, origin) in imports.into_iter().flat_map(bindings) {
            origins.entry(name).or_default().insert(origin);
        }
        // Annotations use names too, so these are not the statements' tokens.
        let is_outside =
            |node: &Node<'_>| !node.ancestors().take(6).any(|around| around.is(Tag::Import));
        let names =
            file.node.descendants().filter(|node| node.size() == 1 && !node.is(Tag::Property));
        let in_code = rest.iter().flat_map(|it| &it.nodes).filter(|node| node.size() == 1);
        let in_code = Vec::from_iter(in_code.map(|node| node.text()));
        let exported = rest.into_iter().filter(|statement| statement.node.is(Tag::Exports));
        let exported =
            exported.flat_map(|statement| statement.words()).map(|word| word.trim_matches('"'));
        let exported = Vec::from_iter(exported);
        let with_exported =
            |names: Vec<&'s str>| names.into_iter().chain(exported.iter().copied()).collect();
        let used = with_exported(names.filter(is_outside).map(Node::text).collect());
        let (mut set_ups, mut set_ups_before) = (0, HashMap::new());
        for statement in &file.children {
            set_ups_before.extend(bindings(statement).into_iter().map(|(name, _)| (name, set_ups)));
            set_ups += usize::from(SET_UP.is_match(statement.node.text()));
        }
        Self { origins, used, in_code: with_exported(in_code), set_ups, set_ups_before }
    }

    fn has(&self, name: &str, origin: &str) -> bool {
        self.origins.get(name).is_some_and(|origins| origins.contains(origin))
    }

    /// Whether this import of the `own` version is inert beside the `other` version. Where modules
    /// `run_on_load`, an import whose name is never used is there for that. Where code `is_compiled`, a
    /// type has a say in what runs.
    pub fn is_inert(
        import: &Statement<'_>,
        own: &Self,
        other: &Self,
        run_on_load: bool,
        is_compiled: bool,
    ) -> bool {
        let bindings = bindings(import);
        let is_harmless = |(name, origin): &(&str, String)| {
            let is_only_a_type =
                |file: &Self| file.used.contains(name) && !file.in_code.contains(name);
            let places = own.set_ups_before.get(name).zip(other.set_ups_before.get(name));
            let passes_set_up =
                own.set_ups == other.set_ups && places.is_some_and(|(one, other)| one != other);
            other.has(name, origin) && !passes_set_up
                || !is_compiled && is_only_a_type(own) && is_only_a_type(other)
                || !other.origins.contains_key(name)
                    && !other.used.contains(name)
                    && (own.used.contains(name) || !run_on_load)
        };
        !bindings.is_empty() && bindings.iter().all(is_harmless)
    }
}

/// Whether the patch takes away the last use of what this statement of Ruby loads. `texts` are the
/// two versions of its file, in lower case and without underscores.
pub fn has_lost_last_use(require: &Statement<'_>, texts: &[String; 2]) -> bool {
    let file = require.node.name().trim_matches(['"', '\'']).rsplit('/').next().unwrap_or_default();
    let name = file.to_lowercase().replace('_', "");
    let [before, after] = texts.each_ref().map(|text| text.matches(&name).take(2).count());
    before > 1 && after == 0
}

/// Each name that an import binds, with the words that say where it comes from.
fn bindings<'s>(import: &Statement<'s>) -> Vec<(&'s str, String)> {
    let names = import.nodes.iter().filter(|node| node.is(Tag::Imported));
    let binding = |name: &Node<'s>| {
        let mut parts = Vec::new();
        for (child, parent) in name.steps_up() {
            let binds = |node: &Node<'_>| node.descendants().any(|inner| inner.is(Tag::Imported));
            if !parent.is(Tag::List) {
                parts.splice(
                    0..0,
                    parent
                        .children()
                        .filter(|it| *it != child && !binds(it) && !it.is(Tag::Annotation)),
                );
            }
            if parent == import.node {
                break;
            }
        }
        // `x`, `{ x }` and `* as x` take different things from a module.
        let form = name.ancestors().take(2).find(|around| around.is(Tag::Significant));
        let form = form.and_then(|around| around.tokens().next());
        let words = parts.into_iter().flat_map(Node::tokens).chain(form).chain([*name]);
        let origin: String = words
            .flat_map(|word| word.text().chars())
            .filter(|sign| !"'\":".contains(*sign))
            .collect();
        // Go binds the last part of a package's path.
        (name.text().trim_matches('"').rsplit('/').next().unwrap_or_default(), origin)
    };
    names.map(binding).collect()
}
