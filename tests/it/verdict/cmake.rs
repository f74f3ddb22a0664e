//! Verifies patches to a C project, with the real CMake and CTest.

use super::*;
use crate::require;

const LISTS: &str = "cmake_minimum_required(VERSION 3.21)
project(records C)
option(RECORDS_BUILD_TESTS \"Build the tests\" OFF)
if(RECORDS_BUILD_TESTS)
  enable_testing()
  add_executable(count_test tests/count_test.c count.c)
  add_test(NAME \"count (c++)\" COMMAND count_test)
  set_tests_properties(\"count (c++)\" PROPERTIES SKIP_RETURN_CODE 77)
  add_test(NAME other COMMAND ${CMAKE_COMMAND} -E true)
endif()
";
const TEST: &str = "tests/count_test.c";
const BLANK: &str = "    assert(count(\"\") == 0);\n";

fn source(first: &str) -> String {
    format!(
        "#include <stdlib.h>\nint count(const char *line) {{\n{first}    int fields = 1;\n    \
         while (*line) fields += *line++ == ',';\n    return fields;\n}}\n"
    )
}

fn test(more: &str) -> String {
    format!(
        "#include <assert.h>\nint count(const char *), width(void);\nint main(void) {{\n    \
         assert(count(\"a,b\") == 2);\n{more}    return 0;\n}}\n"
    )
}

fn project(lists: &str) -> Desk {
    let files = [(".gitignore", "build\n"), ("count.c", &*source("")), (TEST, &*test(""))];
    Desk::with(&[&files[..], &[("CMakeLists.txt", lists)]].concat())
}

#[test]
fn ctest_is_found_and_shows_a_fix_beside_the_users_own_build() {
    require!("cmake", "ctest", "make");
    let desk = project(LISTS);
    assert!(desk.program("cmake").args(["-B", "build"]).output().unwrap().status.success());
    let edits = [("count.c", &*source("    if (!*line) return 0;\n")), (TEST, &*test(BLANK))];
    verifies_in_each_tier(&desk, &edits, "ctest", "count (c++)");
}

#[test]
fn a_test_that_cannot_start_is_an_error_and_one_that_is_disabled_is_skipped() {
    require!("sandbox", "cmake", "ctest", "make");
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(a NONE)\nenable_testing()\n\
        add_test(NAME fails COMMAND sh -c \"echo why; false\")\nadd_test(NAME gone COMMAND absent)\n\
        add_test(NAME off COMMAND true)\nset_tests_properties(off PROPERTIES DISABLED ON)\n\
        add_test(NAME passes COMMAND true)\n";
    let command = "cmake -B b && cd b && ctest --stop-on-failure";
    let ran = verify(&project(lists), &[("README.md", "Records\n")], &["--test", command]);
    let check = ran.events("check_finished")[0];
    let expected =
        ["failed ctest::fails", "error ctest::gone", "skipped ctest::off", "passed ctest::passes"];
    assert_eq!(results(check), expected);
    assert_eq!(check["tests"][0]["output"], "why");
}

#[test]
fn a_skip_or_a_test_that_does_not_link_shows_no_fix() {
    require!("sandbox", "cmake", "ctest", "make");
    let desk = project(LISTS);
    let adds_width = source("") + "int width(void) { return 3; }\n";
    for (source, test, kind) in [
        (source("    if (!*line) exit(77);\n"), test(BLANK), "test-skipped"),
        (adds_width, test("    assert(width() == 3);\n"), "reproduced-by-error"),
    ] {
        let ran = verify(&desk, &[("count.c", &source), (TEST, &test)], AS_FIX).is("needs-review");
        assert!(ran.findings().contains(&kind), "{}", ran.last());
    }
}
