//! Says what the earlier rounds of a run's line of work mean for whoever reviews it now.

use std::collections::HashSet;
use std::io;

use itertools::Itertools;

use super::compare::{Comparison, Since, Stored};
use crate::dossier::{DECISIONS, Dossier, NOTES, RUN};
use crate::protocol::{Choice, Decision, Finding, MarkedLines, Setup, Side, Status, Verdict};
use crate::util::text::{self, words};

/// An earlier round, and what has changed since.
#[derive(Clone, Debug)]
pub struct EarlierRound {
    pub run: String,
    pub number: u32,
    /// Whether a person has had it on screen, or has said something about it.
    pub was_seen: bool,
    pub since: Since,
    verdict: Option<Verdict>,
    /// The lines that were to read then and have not changed, by their present numbers, each with
    /// whether it stands for removed code.
    known: HashSet<(String, u32, bool)>,
}

/// The earlier rounds that are still stored, newest first.
pub(super) fn earlier(dossier: &Dossier, setup: &Setup) -> Vec<Dossier> {
    setup.round.earlier.iter().filter_map(|folder| dossier.sibling(folder)).collect()
}

pub(super) fn number(dossier: &Dossier) -> u32 {
    dossier.setup().map_or(1, |setup| setup.round.number())
}

fn was_seen(dossier: &Dossier) -> bool {
    [NOTES, DECISIONS].iter().any(|name| dossier.dir().join(name).exists())
}

impl EarlierRound {
    /// The round before this one.
    pub fn before(now: &Stored, setup: &Setup) -> io::Result<Option<Self>> {
        earlier(&now.dossier, setup).first().map(|then| Self::of(then, now)).transpose()
    }

    /// The last round that a person looked at, or else the round before.
    pub fn last_seen(now: &Stored, setup: &Setup) -> io::Result<Option<Self>> {
        let earlier = earlier(&now.dossier, setup);
        let then = earlier.iter().find(|then| was_seen(then)).or(earlier.first());
        then.map(|then| Self::of(then, now)).transpose()
    }

    fn of(dossier: &Dossier, now: &Stored) -> io::Result<Self> {
        let then = Stored::of(dossier)?;
        let comparison = Comparison::new(&then, now);
        let verdict: Option<Verdict> =
            dossier.read(RUN).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let listed = verdict.iter().filter(|it| it.failures.is_empty()).flat_map(|it| &it.to_read);
        let mut known = HashSet::new();
        for (path, marks) in listed.into_group_map_by(|lines| &lines.file) {
            let first = |lines: &MarkedLines| lines.line.saturating_sub(1) as usize;
            let ranges = Vec::from_iter(marks.iter().map(|it| Some(first(it)..it.end as usize)));
            let followed = comparison.follow(path, Side::New, &ranges)?.into_iter().zip(marks);
            for (now, mark) in followed.filter(|(now, _)| !now.changed) {
                let place =
                    |line: usize| (now.path.clone(), line as u32 + 1, mark.removed.is_some());
                known.extend(now.lines.clone().into_iter().flatten().map(place));
            }
        }
        let (run, since) = (dossier.id().to_owned(), comparison.since()?);
        Ok(Self {
            run,
            number: number(dossier),
            was_seen: was_seen(dossier),
            since,
            verdict,
            known,
        })
    }

    /// Whether these lines were to read in that round too, just as they are.
    pub fn had_to_read(&self, lines: &MarkedLines) -> bool {
        let is_known =
            |line| self.known.contains(&(lines.file.clone(), line, lines.removed.is_some()));
        (lines.line..=lines.end).all(is_known)
    }

    pub fn had_finding(&self, finding: &Finding) -> bool {
        let mut findings = self.verdict.iter().flat_map(|verdict| &verdict.findings);
        findings.any(|old| {
            (old.kind, &old.file, &old.message) == (finding.kind, &finding.file, &finding.message)
        })
    }

    pub fn had_new_test(&self, name: &str) -> bool {
        self.verdict.iter().flat_map(|verdict| &verdict.new_tests).any(|test| test.name == name)
    }

    /// How the evidence has moved, such as `2 to read, was 9`.
    pub fn movement(&self, now: &Verdict) -> Option<String> {
        let then = self.verdict.as_ref()?;
        let is_judged =
            |verdict: &Verdict| [Status::Verified, Status::NeedsReview].contains(&verdict.status);
        let findings = |verdict: &Verdict| verdict.findings.iter().filter(|it| !it.allowed).count();
        let lines = |verdict: &Verdict| verdict.lines.to_read();
        let mut moved = match (is_judged(now), is_judged(then)) {
            (true, true) => format!("{} to read, was {}", lines(now), lines(then)),
            (true, false) => format!("{} to read, was {}", lines(now), then.status),
            (false, _) => format!("{}, was {}", now.status, then.status),
        };
        if findings(now) != findings(then) {
            moved +=
                &format!("; {}, was {}", words::count(findings(now), "finding"), findings(then));
        }
        Some(moved)
    }
}

/// A decision that was taken on another run.
#[derive(Clone, Debug, serde::Serialize)]
pub struct EarlierDecision {
    pub run: String,
    pub round: u32,
    #[serde(flatten)]
    pub decision: Decision,
}

impl EarlierDecision {
    fn on(dossier: &Dossier) -> Option<Self> {
        let decision = dossier.decisions().ok()?.pop()?;
        Some(Self { run: dossier.id().to_owned(), round: number(dossier), decision })
    }

    /// The latest decision on an earlier round.
    pub fn latest(dossier: &Dossier, setup: &Setup) -> Option<Self> {
        earlier(dossier, setup).iter().find_map(Self::on)
    }

    /// The rejection of this very patch, in any run of the repository or before a rebase, unless the
    /// patch has been approved since.
    pub fn rejection_of(now: &Stored, setup: &Setup) -> Option<Self> {
        let rounds = earlier(&now.dossier, setup);
        let is_same_patch = |dossier: &Dossier, decision: &Decision| {
            let is_only_rebased = || {
                let since =
                    Stored::of(dossier).and_then(|then| Comparison::new(&then, now).since());
                since.is_ok_and(|since| since.files.is_empty())
            };
            let is_here = |other: Setup| {
                other.repo == setup.repo
                    || setup.project.is_some() && other.project == setup.project
            };
            decision.digests.patch == now.patch.digest && dossier.setup().is_ok_and(is_here)
                || rounds.contains(dossier) && is_only_rebased()
        };
        let is_real = !now.patch.files.is_empty() && setup.kind != crate::protocol::RunKind::Demo;
        let others = now.dossier.siblings().into_iter().filter(|it| is_real && *it != now.dossier);
        let same = others.filter(|dossier| {
            let decision = dossier.decisions().ok().and_then(|mut all| all.pop());
            decision.is_some_and(|decision| is_same_patch(dossier, &decision))
        });
        let latest = same.filter_map(|dossier| Self::on(&dossier)).max_by_key(|it| it.decision.at);
        latest.filter(|latest| latest.decision.decision == Choice::Rejected)
    }

    /// `rejected by WHO`, with the note if there is one.
    pub fn words(&self) -> String {
        let Decision { decision, who, note, .. } = &self.decision;
        let note =
            note.as_ref().map_or(".".to_owned(), |it| format!(": {}", text::one_line(it, 400)));
        format!("{} by {who}{note}", decision.name())
    }

    /// Says that the patch is the one that this decision rejected.
    pub fn reminder(&self) -> String {
        format!("This very patch was rejected before. Run {} was {}", self.run, self.words())
    }
}
