//! C and C++ projects that CMake builds and CTest tests.
//!
//! The build goes in a folder of its own, since the user's holds the paths of their working tree.
//! A shim makes `ctest` write a JUnit report.

use std::io;

use roxmltree::Node;

use super::format::{Case, junit};
use super::{Ecosystem, Embedded, Folder, Hooks, Job, Ran, Reports, Results, Suite, embed};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, matches, pattern};

const BUILD: &str = "cmake-build-patch-desk";

static HAS_TESTS: Pattern =
    pattern!(r"(?im)^[ \t]*(?:enable_testing\s*\(|include\s*\(\s*CTest\s*\))");
/// Matches an option such as `FOO_BUILD_TESTS`, without which many projects build no tests.
static TESTS_OPTION: Pattern = pattern!(
    r"(?im-u)^[ \t]*option\s*\(\s*",
    r"((?:(?:\w+_)?(?:BUILD|ENABLE|WITH)|[a-z0-9]+)_(?:UNIT_?)?TEST(?:S|ING)?)\s",
);

pub struct CMake;

impl Ecosystem for CMake {
    fn embedded(&self) -> Embedded {
        embed!["bin/ctest"]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let top = folder.text("CMakeLists.txt")?;
        // CTest finds tests only if the top folder enables them, itself or in a file that it includes.
        let modules = folder.contents().filter(|path| path.ends_with(".cmake"));
        let mut texts =
            [top.clone()].into_iter().chain(modules.filter_map(|path| folder.text(path)));
        texts.find(|text| matches(&HAS_TESTS, text))?;
        let options: String =
            TESTS_OPTION.captures_iter(&top).map(|found| format!(" -D{}=ON", &found[1])).collect();
        let command = format!(
            "cmake -S . -B {BUILD}{options} && cmake --build {BUILD} && \
             ctest --test-dir {BUILD} --output-on-failure"
        );
        Some(Suite::new("CMakeLists.txt", command, folder.is_installed("cmake")))
    }

    /// `cmake --build` uses one core unless told otherwise, and `--parallel` alone sets no limit.
    fn hook(&self, hooks: &mut Hooks<'_>) -> io::Result<()> {
        if hooks.given("CMAKE_BUILD_PARALLEL_LEVEL").is_empty() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            hooks.append_option("CMAKE_BUILD_PARALLEL_LEVEL", &cores.div_ceil(2).to_string());
        }
        Ok(())
    }

    fn narrow(&self, job: &Job<'_>) -> Option<String> {
        let names = job.selectors(|test| test.id.starts_with("ctest::").then(|| test.name()))?;
        Some(format!("^({})$", Vec::from_iter(names.into_iter().map(regex::escape)).join("|")))
    }

    fn read(&self, reports: &Reports, _ran: &Ran<'_>) -> Vec<Results> {
        let parse = |xml: String| {
            junit::parse_as("ctest", ctest_case, "its JUnit file", &xml).unwrap_or_else(|| {
                let mut results = Results::new("ctest");
                results.mark_incomplete("ended before it had reported on every test");
                results
            })
        };
        reports.of("ctest").map(parse).collect()
    }
}

fn ctest_case(node: Node<'_, '_>, outcome: Outcome) -> Case {
    let child = |name| node.children().find(|child| child.has_tag_name(name));
    // The report calls a test skipped when it could not be started, though CTest fails for it.
    let reason = child("skipped").and_then(|skipped| skipped.attribute("message"));
    let never_started = reason.is_some_and(|reason| !reason.starts_with("SKIP_"));
    let outcome = if never_started { Outcome::Error } else { outcome };
    Case {
        output: format!("\n{}", child("system-out").and_then(|out| out.text()).unwrap_or_default()),
        ..Case::new("ctest", node.attribute("name").unwrap_or("unnamed"), outcome)
    }
}
