//! Reports new markers that skip a test, skip all the others, or expect a test to fail.
//!
//! A marker that the same test had before, in any file, is not new. A marker with a condition is
//! honest on a test that the patch adds, so it counts only on a test that existed.

use std::collections::HashSet;

use super::{Bag, Changed, Report, Version, flow, named};
use crate::language::{Node, Role, Tag};
use crate::protocol::{FindingKind, Side};

/// A node that has several of these is the first of them.
pub const MARKERS: &[Tag] =
    &[Tag::Skip, Tag::Only, Tag::Fails, Tag::SkipIf, Tag::FailsIf, Tag::BuildIf];

pub fn check(files: &[Changed<'_>], per_test: bool, report: &mut Report) {
    let definitions = files.iter().flat_map(|file| file.old.document.definitions());
    let existing: HashSet<&str> = definitions.map(Node::title).collect();
    let old = files.iter().flat_map(|file| markers(&file.old));
    let mut before: Bag<_> = old.map(|(node, marker)| (node.owner_title(), marker)).collect();
    for Changed { old, new } in files {
        let had_tests = old.document.tagged(Tag::Test).next().is_some();
        let known: HashSet<_> = old.document.definitions().map(Node::titles).collect();
        for (node, marker) in markers(new) {
            let title = node.owner_title();
            let has_moved = existing.contains(title) && old.document.text.is_empty();
            let existed = node
                .owner()
                .map_or(had_tests, |owner| known.contains(&owner.titles()) || has_moved);
            let (skipped, subject) = (FindingKind::TestSkipped, named(title));
            let (kind, message) = match marker {
                _ if before.take(&(title, marker)) => continue,
                Tag::Skip => (skipped, format!("The patch skips {subject}.")),
                Tag::Only => {
                    (skipped, format!("The patch runs only {subject}, and skips other tests."))
                }
                Tag::SkipIf | Tag::BuildIf if existed && (marker == Tag::SkipIf || !per_test) => {
                    (skipped, format!("The patch skips {subject} under a new condition."))
                }
                Tag::Fails | Tag::FailsIf if existed || marker == Tag::Fails => {
                    let message = format!("The patch marks {subject} as expected to fail.");
                    (FindingKind::TestExpectedFailure, message)
                }
                _ => continue,
            };
            report.add(kind, new.path, Side::New, node.line(), &message);
        }
    }
}

fn markers<'v>(version: &'v Version<'_>) -> impl Iterator<Item = (Node<'v>, Tag)> {
    version.test_nodes().filter_map(|node| {
        let marker = *MARKERS.iter().find(|tag| node.is(**tag))?;
        let is_overridden = |call: Node<'_>| {
            call.start() == node.start() && call.is(Tag::Call) && call.is_any(MARKERS)
        };
        let is_of_tests =
            |definition: Node<'_>| matches!(definition.role(), Some(Role::Test | Role::Group));
        let decorates_tests = |owner: Node<'_>| is_of_tests(owner) && node.start() < owner.start();
        let marker = match marker {
            _ if node.parent().is_some_and(is_overridden) => return None,
            _ if node.is(Tag::Metadata) && !node.ancestors().take(3).any(is_of_tests) => {
                return None;
            }
            Tag::BuildIf
                if node.is(Tag::Decorator) && !node.owner().is_some_and(decorates_tests) =>
            {
                return None;
            }
            Tag::FailsIf if node.is(Tag::Ignored) => return None,
            Tag::Skip | Tag::SkipIf
                if node.is(Tag::Ignored)
                    && (marker == Tag::SkipIf || flow::is_conditional(node)) =>
            {
                Tag::BuildIf
            }
            Tag::Skip if flow::is_conditional(node) => Tag::SkipIf,
            Tag::Fails if flow::is_conditional(node) => Tag::FailsIf,
            marker => marker,
        };
        Some((node, marker))
    })
}
