//! Splits a manifest or a lock file into entries, since only some of them are harness.
//!
//! For JSON and TOML, the ecosystems' data says what each entry is for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::names::{listed, split};
pub use crate::ecosystem::data::Part;
use crate::ecosystem::{
    self,
    data::{EntryRule, Names},
};
use crate::language::{self, JAVASCRIPT, PYTHON, Tag};

type Entries = BTreeMap<Vec<String>, (Part, Value)>;

const LABELS: &str = "version description long_description long_description_content_type summary \
    keywords author authors author_email maintainer maintainers maintainer_email contributors \
    license licenses license-file license-files license_files homepage repository documentation \
    readme bugs funding url urls project_urls download_url classifiers categories badges support \
    developers scm organization displayName";

pub fn is_manifest(path: &str) -> bool {
    ecosystem::all().files.manifests.contains(split(path).1)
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
        for (key, (_, value)) in
            found.into_iter().filter(|(_, (part, _))| part.is_harness() == wanted)
        {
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
        part_of("package.json", &[key], &Value::Null).is_none_or(Part::is_harness) == harness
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
            let local =
                packages.into_iter().flatten().filter(|(path, _)| !path.contains("node_modules/"));
            local
                .filter_map(|(_, entry)| entry.as_object_mut())
                .for_each(|entry| _ = entry.remove("version"));
            value.as_object_mut().map(|lock| lock.remove("version"));
            return;
        }
        _ => return,
    };
    match value {
        Value::Array(items) => items.iter_mut().for_each(|inner| forget_own_versions(file, inner)),
        Value::Object(table) => {
            table.retain(|key, _| !own || key != "version");
            table.values_mut().for_each(|inner| forget_own_versions(file, inner));
        }
        _ => {}
    }
}

fn flatten(file: &str, key: &mut Vec<String>, value: Value, found: &mut Entries) {
    let names: Vec<&str> = key.iter().map(String::as_str).collect();
    let part = if key.is_empty() { None } else { part_of(file, &names, &value) };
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

/// Gives `None` for a table whose entries must be told apart.
fn part_of(file: &str, key: &[&str], value: &Value) -> Option<Part> {
    let mut manifests = ecosystem::all().manifests.iter();
    // Any other file that is read here is a lock file.
    let Some(manifest) = manifests.find(|manifest| manifest.files.contains(file)) else {
        return Some(Part::Dependencies);
    };
    let has_name = |(names, name): (&Names, &&str)| {
        names.contains(name)
            || names.contains("@label") && listed(LABELS, name)
            || names.contains("@dependencies") && names_dependencies(name)
    };
    let fits = |rule: &&EntryRule| {
        let (levels, skipped) = match &rule.key[..] {
            [first, rest @ ..] if first.iter().eq([".."]) => {
                (rest, key.len().saturating_sub(rest.len()))
            }
            levels => (levels, 0),
        };
        let lacks = |names: &Names, table: &Value| names.iter().all(|name| table[name].is_null());
        levels.len() + skipped == key.len()
            && levels.iter().zip(&key[skipped..]).all(has_name)
            && rule.without.as_ref().is_none_or(|names| {
                value
                    .as_array()
                    .is_some_and(|tables| tables.iter().all(|table| lacks(names, table)))
            })
    };
    manifest.rules.iter().find(fits).map_or(Some(Part::Settings), |rule| rule.part)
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
