//! The findings that a patch's diff shows. See `docs/findings.md`.

use super::Files;
use super::sort::Sorted;
use crate::protocol::{Class, Finding, FindingKind, Side, TestResult};

/// Findings that the diff shows. `per_test` says that the runner gave per-test results.
pub fn findings(sorted: &[Sorted], _base: &dyn Files, _per_test: bool) -> Vec<Finding> {
    let harness = sorted.iter().filter(|file| file.class == Class::Harness);
    let finding = Finding::new(FindingKind::HarnessChanged, "The test harness changed.");
    harness.map(|file| finding.clone().at(&file.edit.path, Side::New, 1)).collect()
}

/// Where a test that a runner named is defined.
pub fn locate(
    test: &TestResult,
    _side: Side,
    _sorted: &[Sorted],
    _base: &dyn Files,
) -> Option<(String, u32)> {
    test.file.clone().zip(test.line)
}
