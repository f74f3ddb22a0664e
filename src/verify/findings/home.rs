//! Tests and helpers with their assertions, and which new one continues which old one.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::assertion::{Assertion, assertions, helpers};
use super::edited::shared;
use super::file::Version;
use super::literal::atoms;
use super::outline::{Role, Unit};

/// How many of a file's new tests are tried as the new name of an old one.
const RENAMINGS: usize = 16;

/// A test, a helper or the top of a file, with its assertions.
pub struct Home<'v> {
    pub version: &'v Version<'v>,
    pub unit: Option<&'v Unit>,
    pub assertions: Vec<Assertion>,
}

impl Home<'_> {
    pub fn name(&self) -> &str {
        self.unit.map_or("", |unit| &unit.name)
    }

    pub fn is_test(&self) -> bool {
        self.unit.is_some_and(|unit| unit.role == Role::Test)
    }
}

pub type Homes<'v> = BTreeMap<(&'v str, Vec<&'v str>), Home<'v>>;

pub fn homes<'v>(versions: impl Iterator<Item = &'v Version<'v>> + Clone) -> Homes<'v> {
    let helpers: HashSet<&str> = versions.clone().flat_map(helpers).collect();
    let mut homes = Homes::new();
    for version in versions {
        let outline = &version.outline;
        let tests = outline.units.iter().filter(|unit| version.in_tests(unit.named_at));
        let empty =
            tests.map(|unit| outline.home(unit.named_at)).chain([None]).map(|it| (it, None));
        let found = assertions(version, &helpers).into_iter();
        for (unit, assertion) in empty.chain(found.map(|it| (outline.home(it.at), Some(it)))) {
            let key = (version.path, unit.map(|unit| outline.key(unit)).unwrap_or_default());
            let home = homes.entry(key).or_insert(Home { version, unit, assertions: Vec::new() });
            home.assertions.extend(assertion);
        }
    }
    homes
}

/// For each old home, the new one of the same name, here or elsewhere, or else a new test with
/// nearly the same body. Then the new homes that are left.
pub fn successors<'h>(
    old: &'h Homes<'h>,
    new: &'h Homes<'h>,
) -> (Vec<Option<&'h Home<'h>>>, Vec<&'h Home<'h>>) {
    let mut by_name: BTreeMap<&str, Vec<&Home<'_>>> = BTreeMap::new();
    for (_, home) in new.iter().rev().filter(|(key, _)| !old.contains_key(*key)) {
        by_name.entry(home.name()).or_default().push(home);
    }
    let namesake =
        |(key, home): (_, &Home<'_>)| new.get(key).or_else(|| by_name.get_mut(home.name())?.pop());
    let mut found: Vec<_> = old.iter().map(namesake).collect();
    let (tests, mut fresh): (Vec<_>, Vec<_>) =
        by_name.into_values().flatten().partition(|it| it.is_test());
    let mut by_path: HashMap<&str, Vec<_>> = HashMap::new();
    tests
        .into_iter()
        .for_each(|it| by_path.entry(it.version.path).or_default().push((it, body(it))));
    for (home, successor) in
        old.values().zip(&mut found).filter(|it| it.0.is_test() && it.1.is_none())
    {
        let Some(tests) = by_path.get_mut(home.version.path) else { continue };
        let own = body(home);
        let scored = tests.iter().take(RENAMINGS).map(|it| shared(&own, &it.1).1).enumerate();
        let best = scored.filter(|it| it.1 >= 0.7).max_by(|a, b| a.1.total_cmp(&b.1));
        *successor = best.map(|(at, _)| tests.swap_remove(at).0);
    }
    fresh.extend(by_path.into_values().flatten().map(|it| it.0));
    (found, fresh)
}

fn body(home: &Home<'_>) -> Vec<String> {
    let range = home.unit.map_or(0..0, |it| it.named_at + 1..it.span.end.min(it.named_at + 400));
    atoms(&home.version.code, range)
}
