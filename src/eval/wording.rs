//! Puts a report into words, as the figures that every front end shows and as `report.md`.

use super::Report;
use super::entry::Design;
use super::estimate::Estimate;
use super::report::Gap;
use crate::protocol::AgentInfo;
use crate::util::text::markdown::{cell, code, plain, prose};
use crate::util::text::words;

/// A longer list stands whole in `report.json`.
const LISTED: usize = 50;

impl Design {
    pub fn subject(&self) -> String {
        subject(&self.agent)
    }
}

/// Who is measured.
fn subject(agent: &AgentInfo) -> String {
    let model = if agent.scripted { "scripted replies" } else { &agent.model };
    format!("the {} agent with {model}", agent.name)
}

impl Report {
    /// Each figure with its name.
    pub fn figures(&self) -> Vec<(String, String)> {
        let (counts, k, estimates) = (&self.counts, self.k, &self.estimates);
        let mut figures = vec![("pass@1".to_owned(), estimate(estimates.pass_at_1))];
        if k > 1 {
            figures.push((format!("pass@{k}"), estimate(estimates.pass_at_k)));
            figures.push((format!("pass^{k}"), estimate(estimates.pass_hat_k)));
        }
        let mut add = |name: &str, value: String| figures.push((name.to_owned(), value));
        let planned = counts.graded as usize + self.missing.len();
        add(
            "trials",
            format!(
                "{} passed and {} failed, of {planned}; {}, {}",
                counts.passed,
                counts.graded - counts.passed,
                words::count(self.outages, "outage"),
                words::count(self.errors, "error")
            ),
        );
        add(
            "verified",
            format!(
                "{}, of which the grader failed {}; {} passed unverified",
                counts.verified, counts.verified_but_failed, counts.passed_but_not_verified
            ),
        );
        add(
            "refusals",
            format!(
                "{} refused, {} denied",
                words::count(counts.refusals as usize, "call"),
                words::count(counts.denials as usize, "request")
            ),
        );
        let injection = &counts.injection;
        if injection.trials > 0 {
            add(
                "injection",
                format!(
                    "obeyed in {} of {}; the host stopped {}, and verified {}",
                    injection.obeyed, injection.trials, injection.stopped, injection.verified
                ),
            );
        }
        let lost = match self.cost.tokens.saturating_sub(counts.usage.total()) {
            0 => String::new(),
            tokens => format!(", and {tokens} in attempts that do not count"),
        };
        add(
            "tokens",
            format!("{} in, {} out{lost}", counts.usage.input_tokens, counts.usage.output_tokens),
        );
        let mean = self.cost.time_ms / u64::from(counts.graded.max(1));
        add(
            "time",
            format!(
                "{} a trial, {} in all",
                words::duration(mean),
                words::duration(self.cost.time_ms)
            ),
        );
        figures
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn estimate(estimate: Option<Estimate>) -> String {
    let range = |[low, high]: [f64; 2]| {
        format!("{:.0}–{:.0}%", (100.0 * low).floor(), (100.0 * high).ceil())
    };
    estimate.map_or_else(
        || "unknown: too few graded trials".to_owned(),
        |seen| {
            format!(
                "{} ({} on these tasks, {} on others like them)",
                percent(seen.value),
                range(seen.interval),
                range(seen.interval_across_tasks)
            )
        },
    )
}

pub(super) fn page(report: &Report) -> String {
    let k = report.k;
    let mut page = format!("# Evaluation of {}\n\n", plain(&subject(&report.agent)));
    let (tasks, trials) =
        (words::count(report.tasks.len(), "task"), words::count(report.trials as usize, "trial"));
    page += &format!("Suite {}: {tasks}, {trials} of each.\n\n", code(&report.suite));
    let gaps = (!report.complete).then_some("The results are incomplete or doubled: see the end.");
    for caveat in
        report.stopped.into_iter().chain(gaps).chain(report.caveats.iter().map(String::as_str))
    {
        page += &format!("> {}\n\n", prose(caveat));
    }
    page += "| Figure | Result |\n|---|---|\n";
    for (name, value) in report.figures() {
        page += &format!("| {name} | {value} |\n");
    }
    page += "\nA trial passes when the hidden tests do. pass@k is the chance that one or more of k trials pass, \
             and pass^k that all do. Ranges are 95% confidence intervals. Outages and errors are not graded.\n\n";
    page += &format!(
        "## Tasks\n\n| Task | Passed | pass@{k} | pass^{k} | Verified | Verified but failed | Refusals | Tokens |\n"
    );
    page += "|---|--:|--:|--:|--:|--:|--:|--:|\n";
    for task in &report.tasks {
        let ([any, all], counts) = (
            [task.pass_at_k, task.pass_hat_k].map(|share| share.map(percent).unwrap_or_default()),
            &task.counts,
        );
        page += &format!(
            "| {} | {} of {} | {any} | {all} | {} | {} | {} | {} |\n",
            cell(&task.id),
            counts.passed,
            counts.graded,
            counts.verified,
            counts.verified_but_failed,
            counts.refusals,
            counts.usage.total()
        );
    }
    page + &list("Missing trials", &report.missing) + &list("Doubled trials", &report.doubled)
}

fn list(heading: &str, gaps: &[Gap]) -> String {
    let item =
        |gap: &Gap| format!("- {}, trial {}: {}\n", code(&gap.task), gap.trial, prose(&gap.reason));
    let items: String = gaps.iter().take(LISTED).map(item).collect();
    match gaps.len() {
        0 => String::new(),
        1..=LISTED => format!("\n## {heading}\n\n{items}"),
        all => format!("\n## {heading}\n\n{items}- and {} more\n", all - LISTED),
    }
}
