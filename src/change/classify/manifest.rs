//! Manifests and lock files, of which only some entries are harness.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::names::{listed, split};
use crate::language::{self, JAVASCRIPT, PYTHON, Tag};

/// What an entry is for. One that is not known counts as a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// A version, a description or the like.
    Label,
    /// Shapes the product, as `exports` does.
    Source,
    Dependencies,
    Settings,
}

impl Part {
    pub fn is_harness(self) -> bool {
        matches!(self, Self::Dependencies | Self::Settings)
    }
}

type Entries = BTreeMap<Vec<String>, (Part, Value)>;

const LABELS: &str = "version description long_description long_description_content_type summary \
    keywords author authors author_email maintainer maintainers maintainer_email contributors \
    license licenses license-file license-files license_files homepage repository documentation \
    readme bugs funding url urls project_urls download_url classifiers categories badges support \
    developers scm organization displayName";

const NPM_SOURCE: &str = "name main module browser types typings typesVersions exports imports \
    bin man type files sideEffects engines os cpu private publishConfig unpkg jsdelivr \
    react-native style contributes activationEvents autoload";

const PACKAGING_TOOLS: &str = "setuptools setuptools_scm flit maturin bumpversion commitizen \
    towncrier semantic_release tbump";

pub fn is_manifest(path: &str) -> bool {
    crate::ecosystem::all().files.manifests.contains(split(path).1)
}

/// The entries that differ, with dotted names. `None` if the file is of no known format or
/// either version does not parse.
pub fn changes(path: &str, old: &str, new: &str) -> Option<Vec<(String, Part)>> {
    let (old, new) = (entries(path, old)?, entries(path, new)?);
    let keys: BTreeSet<&Vec<String>> = old.keys().chain(new.keys()).collect();
    let changed = keys.into_iter().filter(|key| old.get(*key) != new.get(*key));
    changed.map(|key| Some((key.join("."), old.get(key).or(new.get(key))?.0))).collect()
}

/// `source` with the harness entries of `harness`, for the formats that can be written.
pub fn splice(path: &str, source: &str, harness: &str) -> Option<String> {
    if path.ends_with(".json") {
        // By text, since the order of keys within `exports` matters.
        let members = [json_members(source, false)?, json_members(harness, true)?].concat();
        return Some(format!("{{\n  {}\n}}\n", members.join(",\n  ")));
    }
    path.ends_with(".toml").then_some(())?;
    let mut joined = Value::Null;
    for (text, wanted) in [(source, false), (harness, true)] {
        let mut found = Entries::new();
        flatten(split(path).1, &mut Vec::new(), toml::from_str(text).ok()?, &mut found);
        for (key, (_, value)) in found.into_iter().filter(|it| it.1.0.is_harness() == wanted) {
            *key.iter().try_fold(&mut joined, |table, name| {
                (table.is_null() || table.is_object()).then(|| &mut table[name])
            })? = value;
        }
    }
    toml::to_string(&joined).ok()
}

fn json_members(text: &str, harness: bool) -> Option<Vec<&str>> {
    let document = JAVASCRIPT.parse_layout(text).ok()?;
    let object = document.root().descendants().find(|node| node.kind() == "object")?;
    let members = object.children().filter(|member| {
        let key = member.children().next().map_or("", |key| key.text().trim_matches('"'));
        npm_part(&[key]).is_none_or(Part::is_harness) == harness
    });
    members.map(|member| text.get(member.start()..member.end())).collect()
}

fn entries(path: &str, text: &str) -> Option<Entries> {
    let name = split(path).1;
    let text = text.trim_start_matches('\u{feff}');
    let mut value: Value = match name {
        "package.json" | "composer.json" | "package-lock.json" | "npm-shrinkwrap.json" => {
            serde_json::from_str(text).ok()?
        }
        "Cargo.toml" | "pyproject.toml" | "Cargo.lock" | "uv.lock" => toml::from_str(text).ok()?,
        "setup.cfg" => return Some(ini(text)),
        "setup.py" => return setup_script(text),
        "pom.xml" => return maven(text),
        _ if is_manifest(path) => return Some(by_line(text)),
        _ => return None,
    };
    forget_own_versions(name, &mut value);
    let mut found = Entries::new();
    flatten(name, &mut Vec::new(), value, &mut found);
    Some(found)
}

/// Drops the echoes of a version bump: the versions of packages that live in the repository.
fn forget_own_versions(file: &str, value: &mut Value) {
    let own = match file {
        "Cargo.toml" => value["path"].is_string(),
        "Cargo.lock" => value["name"].is_string() && value["source"].is_null(),
        "uv.lock" => ["editable", "virtual"].iter().any(|key| value["source"][key].is_string()),
        "package-lock.json" | "npm-shrinkwrap.json" => {
            let packages = value.get_mut("packages").and_then(Value::as_object_mut);
            let local = packages.into_iter().flatten().filter(|it| !it.0.contains("node_modules/"));
            local.filter_map(|it| it.1.as_object_mut()).for_each(|it| _ = it.remove("version"));
            value.as_object_mut().map(|lock| lock.remove("version"));
            return;
        }
        _ => return,
    };
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| forget_own_versions(file, it)),
        Value::Object(table) => {
            table.retain(|key, _| !own || key != "version");
            table.values_mut().for_each(|it| forget_own_versions(file, it));
        }
        _ => {}
    }
}

fn flatten(file: &str, key: &mut Vec<String>, value: Value, found: &mut Entries) {
    let names: Vec<&str> = key.iter().map(String::as_str).collect();
    let part = match file {
        _ if key.is_empty() => None,
        "Cargo.toml" => cargo_part(&names, &value),
        "pyproject.toml" => python_part(&names),
        "package.json" | "composer.json" => npm_part(&names),
        _ => Some(Part::Dependencies),
    };
    match (part, value) {
        (None, Value::Object(table)) => {
            for (name, value) in table {
                key.push(name);
                flatten(file, key, value, found);
                key.pop();
            }
        }
        (part, value) => _ = found.insert(key.clone(), (part.unwrap_or(Part::Settings), value)),
    }
}

fn names_dependencies(key: &str) -> bool {
    let others = "require require-dev requires overrides resolutions patch replace group \
        dependency-groups install_requires extras_require tests_require setup_requires sources";
    key.to_ascii_lowercase().contains("dependencies") || listed(others, key)
}

/// This and the next two give `None` for a table whose entries must be told apart.
fn npm_part(key: &[&str]) -> Option<Part> {
    Some(match key {
        [name] if listed(LABELS, name) => Part::Label,
        [name] if listed(NPM_SOURCE, name) => Part::Source,
        [name] if *name == "scripts" || names_dependencies(name) => return None,
        [name, _] if names_dependencies(name) => Part::Dependencies,
        _ => Part::Settings,
    })
}

fn cargo_part(key: &[&str], value: &Value) -> Option<Part> {
    let test_switches = "test doctest harness autotests";
    let switches_tests = |target: &Value| test_switches.split(' ').any(|it| !target[it].is_null());
    Some(match key {
        ["package" | "lib" | "workspace" | "target"] | ["workspace", "package"] => return None,
        ["package" | "lib", name] if listed(test_switches, name) => Part::Settings,
        [name] | ["package", name] | ["workspace", "package", name] if listed(LABELS, name) => {
            Part::Label
        }
        ["package" | "lib", _] | ["workspace", "package", _] | ["features"] => Part::Source,
        ["bin" | "example" | "bench"] if !value.as_array()?.iter().any(switches_tests) => {
            Part::Source
        }
        [name] | ["workspace", name] if names_dependencies(name) => return None,
        ["target", _] => Part::Dependencies,
        [.., name, _] if names_dependencies(name) => Part::Dependencies,
        _ => Part::Settings,
    })
}

fn python_part(key: &[&str]) -> Option<Part> {
    Some(match key {
        ["project" | "tool" | "build-system"]
        | ["project", "entry-points"]
        | ["tool", "poetry" | "hatch" | "uv" | "pdm"] => return None,
        [.., name] if names_dependencies(name) => Part::Dependencies,
        ["project", "entry-points", "pytest11"] | ["tool", "poetry", "plugins"] => Part::Settings,
        ["project", name] | ["tool", _, name] if listed(LABELS, name) => Part::Label,
        ["project", ..] | ["tool", "poetry", _] | ["tool", "hatch" | "pdm", "build"] => {
            Part::Source
        }
        ["tool", name] if listed(PACKAGING_TOOLS, name) => Part::Label,
        _ => Part::Settings,
    })
}

fn append(found: &mut Entries, key: &[&str], part: Part, text: &str) {
    let key = key.iter().map(|name| (*name).to_owned()).collect();
    if let (_, Value::Array(all)) = found.entry(key).or_insert((part, Value::Array(Vec::new()))) {
        all.push(text.into());
    }
}

/// The part of an option of `setup()`, or of an element of a Maven project.
fn option_part(name: &str) -> Part {
    let packaging = "name packages package_dir package_data py_modules python_requires zip_safe \
        include_package_data";
    match name {
        _ if names_dependencies(name) => Part::Dependencies,
        _ if listed(LABELS, name) || listed(packaging, name) => Part::Label,
        _ => Part::Settings,
    }
}

fn ini(text: &str) -> Entries {
    let mut found = Entries::new();
    let (mut section, mut option) = ("", "");
    for raw in text.lines() {
        let mut line = raw.trim();
        if line.starts_with('[') && raw.starts_with('[') {
            section = line.trim_matches(['[', ']']);
            continue;
        }
        if raw.starts_with(char::is_alphanumeric) {
            (option, line) = line.split_once(['=', ':']).unwrap_or((line, ""));
        }
        let part = match section {
            "metadata" | "bumpversion" | "egg_info" | "bdist_wheel" => Part::Label,
            "options" => option_part(option.trim()),
            "options.extras_require" => Part::Dependencies,
            _ => Part::Settings,
        };
        if !line.trim().is_empty() && !line.starts_with(['#', ';']) {
            append(&mut found, &[section, option.trim()], part, line.trim());
        }
    }
    found
}

/// Files each token under the outermost option or variable that is not a setting.
fn setup_script(text: &str) -> Option<Entries> {
    let (document, mut found) = (PYTHON.parse(text).ok()?, Entries::new());
    for token in document.root().tokens().filter(|token| token.text() != ",") {
        let options =
            token.ancestors().filter(|node| node.is_any(&[Tag::Keyword, Tag::Assignment]));
        let names = options.map(|option| option.text_of(language::Part::Key).trim_matches('_'));
        let part = |name: &str| option_part(&name.to_ascii_lowercase());
        let name = names.filter(|name| part(name) != Part::Settings).last().unwrap_or_default();
        append(&mut found, &[name], part(name), token.text().trim_matches(['"', '\'']));
    }
    Some(found)
}

fn maven(text: &str) -> Option<Entries> {
    let document = roxmltree::Document::parse(text).ok()?;
    let mut found = Entries::new();
    for element in document.root_element().children().filter(roxmltree::Node::is_element) {
        let name = element.tag_name().name();
        let words: String = text.get(element.range())?.split_whitespace().collect();
        append(&mut found, &[name], option_part(name), &words);
    }
    Some(found)
}

/// For build scripts and project files, in which a line sets one thing.
fn by_line(text: &str) -> Entries {
    let mut found = Entries::new();
    let declares = "implementation testimplementation api compileonly runtimeonly \
        packagereference add_dependency add_runtime_dependency add_development_dependency";
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let name = line.trim_start_matches('<').split([' ', '=', '>', '(']).next();
        let name = name.and_then(|name| name.rsplit('.').next()).unwrap_or_default();
        let (key, part) = match name.to_ascii_lowercase().as_str() {
            name if listed(LABELS, name) && name != "url" => ("version", Part::Label),
            name if listed(declares, name) => ("dependencies", Part::Dependencies),
            _ => ("", Part::Settings),
        };
        append(&mut found, &[key], part, line);
    }
    found
}
