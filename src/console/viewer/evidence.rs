//! Hands findings, citations, proofs and comments to the files that they are about.

use super::Viewer;
use super::model::Evidence;
use crate::protocol::{CitationCheck, Comment, Finding, HunkProof};

impl Viewer {
    pub fn set_findings(&mut self, findings: &[Finding]) {
        self.share_out(
            findings,
            |finding| finding.file.as_deref(),
            |evidence| &mut evidence.findings,
        );
    }

    /// A cited file that the patch does not change is added at the end of the scroll.
    pub fn set_citations(&mut self, citations: &[CitationCheck]) {
        for check in citations {
            if let Some(sha256) = &check.sha256 {
                self.files.add_cited(&check.citation.path, sha256);
            }
        }
        self.share_out(
            citations,
            |check| Some(&check.citation.path),
            |evidence| &mut evidence.citations,
        );
    }

    pub fn set_proofs(&mut self, proofs: &[HunkProof]) {
        self.share_out(proofs, |proof| Some(&proof.path), |evidence| &mut evidence.proofs);
    }

    pub fn set_comments(&mut self, comments: &[Comment]) {
        self.share_out(comments, |comment| Some(&comment.path), |evidence| &mut evidence.comments);
    }

    /// The paths of all the files that are marked as reviewed.
    pub fn set_reviewed(&mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) {
        self.files.iter_mut().for_each(|file| file.reviewed = false);
        for path in paths {
            if let Some(index) = self.files.find(path.as_ref()) {
                self.files[index].reviewed = true;
            }
        }
    }

    /// Replaces one list in every file's evidence. Only files whose list changed lose their rows.
    fn share_out<T: Clone + PartialEq>(
        &mut self,
        items: &[T],
        path: impl Fn(&T) -> Option<&str>,
        list: impl Fn(&mut Evidence) -> &mut Vec<T>,
    ) {
        let mut shares = vec![Vec::new(); self.files.len()];
        for item in items {
            if let Some(index) = path(item).and_then(|path| self.files.find(path)) {
                shares[index].push(item.clone());
            }
        }
        self.rearrange(|viewer| {
            for (file, share) in viewer.files.iter_mut().zip(shares) {
                if *list(&mut file.evidence) != share {
                    *list(&mut file.evidence) = share;
                    file.touch();
                }
            }
        });
    }
}
