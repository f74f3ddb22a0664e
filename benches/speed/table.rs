//! Medians, targets, and the rows that report them.

use std::fmt;
use std::time::Duration;

pub const HEAD: &str = "| Measure | Patch Desk | Baseline | Ratio | Target | Result |\n\
                        |---|--:|--:|--:|---|---|";

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// The most that our value may be.
#[derive(Clone, Copy)]
pub enum Target {
    /// The baseline divided by this.
    Share(u32),
    /// The baseline times the first, plus the second.
    Times(f64, f64),
    /// This, whatever the baseline.
    Fixed(f64),
}

pub struct Row {
    pub measure: String,
    pub unit: &'static str,
    pub medians: Medians,
    /// What the baseline is.
    pub against: &'static str,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub struct Medians {
    pub ours: f64,
    /// `None` when the peer is not installed.
    pub baseline: Option<f64>,
}

impl Row {
    pub fn time(measure: &str, medians: Medians, against: &'static str, target: Target) -> Self {
        Self { measure: measure.to_owned(), unit: "ms", medians, against, target }
    }

    /// `None` if that takes a baseline and there is none.
    pub fn is_met(&self) -> Option<bool> {
        let Medians { ours, baseline } = self.medians;
        let most = match self.target {
            Target::Share(parts) => baseline? / f64::from(parts),
            Target::Times(factor, slack) => baseline? * factor + slack,
            Target::Fixed(most) => most,
        };
        Some(ours <= most)
    }

    fn value(&self, value: f64) -> String {
        let decimals = usize::from(value > 0.0 && value < 10.0);
        format!("{value:.decimals$} {}", self.unit)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Medians { ours, baseline }, against, unit) = (self.medians, self.against, self.unit);
        let ratio = baseline.filter(|it| *it > 0.0).map(|it| format!("{:.3}", ours / it));
        let baseline = baseline.map(|it| format!("{} ({against})", self.value(it)));
        let [ratio, baseline] = [ratio, baseline].map(Option::unwrap_or_default);
        let target = match self.target {
            Target::Share(1) => "1".to_owned(),
            Target::Share(parts) => format!("1/{parts}"),
            Target::Times(factor, 0.0) => factor.to_string(),
            Target::Times(factor, slack) => format!("{factor}, plus {slack} {unit}"),
            Target::Fixed(most) => format!("{most} {unit}"),
        };
        let result = match self.is_met() {
            Some(true) => "met",
            Some(false) => "**missed**",
            None => "not compared",
        };
        let (measure, ours) = (&self.measure, self.value(ours));
        write!(f, "| {measure} | {ours} | {baseline} | {ratio} | ≤ {target} | {result} |")
    }
}
