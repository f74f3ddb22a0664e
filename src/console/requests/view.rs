//! Draws the strip of waiting requests, and one request in full.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{Requests, time_left};
use crate::console::Appearance;
use crate::console::describe::{self, Detail, fact};
use crate::console::keys::Action;
use crate::console::widgets::{self, Para, Row, StyledLine, Tone};
use crate::protocol::{Ask, Origin, Topic};
use crate::util::text::words;

impl Requests {
    /// Draws the strip at the top of `area`, and returns the rest. `run` is the one on screen.
    pub fn draw(
        &self,
        area: Rect,
        buf: &mut Buffer,
        appearance: &Appearance,
        run: Option<&str>,
    ) -> Rect {
        let rows = widgets::cells(self.waiting.len()).min((area.height / 6).max(1));
        if rows == 0 {
            return area;
        }
        let [strip, rest] = Layout::vertical([Length(rows + 2), Fill(1)]).areas(area);
        let key = |action: Action, word: &str| {
            StyledLine::new(Tone::Key, format!("  {}", appearance.keys.label(action)))
                .and(Tone::Text, format!(" {word}"))
        };
        let count = words::count(self.waiting.len(), "request");
        let mut title = StyledLine::badge(Tone::Warning, &format!("? {count} waiting"));
        let is_here = |ask: &Ask| run.is_some() && ask.origin.run() == run;
        if self.waiting.iter().any(is_here) {
            title = title.then(key(Action::Allow, "approve")).then(key(Action::Refuse, "deny"));
        }
        let title = title.then(key(Action::Requests, "read and answer"));
        let inner = widgets::inset(
            widgets::dialog(strip, buf, &appearance.theme, &title, Tone::Warning),
            1,
        );
        let (here, elsewhere): (Vec<&Ask>, Vec<&Ask>) =
            self.waiting.iter().partition(|ask| is_here(ask));
        for (row, ask) in inner.rows().zip(here.into_iter().chain(elsewhere)) {
            let left =
                StyledLine::new(Tone::Key, &ask.id).space().space().and(Tone::Title, &ask.summary);
            let left = left.and(Tone::Muted, format!("  {}", ask.reason));
            let from = if is_here(ask) { String::new() } else { format!(" {}", origin(ask)) };
            let right = StyledLine::new(Tone::Muted, from)
                .and(Tone::Warning, format!("  {} left", left_to_answer(ask)));
            Row { left, right }.draw(row, buf, &appearance.theme);
        }
        rest
    }
}

fn origin(ask: &Ask) -> String {
    match &ask.origin {
        Origin::Run { repo, .. } => describe::repo_name(repo).to_owned(),
        Origin::Vault { .. } => "vault".to_owned(),
    }
}

fn left_to_answer(ask: &Ask) -> String {
    let left = time_left(ask);
    let ms = u64::try_from(left.as_millis()).unwrap_or(u64::MAX);
    if left.as_secs() < 3600 { describe::clock(ms) } else { words::duration(ms) }
}

/// Whether a dialog has room for all of the action.
pub fn is_brief(ask: &Ask) -> bool {
    ask.action.len() <= 160 && ask.action.matches('\n').count() < 3
}

/// Who asks, and why.
pub fn facts(ask: &Ask) -> Vec<Para<'static>> {
    let from = match &ask.origin {
        Origin::Run { run, repo, .. } => format!("run {run} in {}", describe::repo_name(repo)),
        Origin::Vault { vault, item } => format!("{item} in the vault {vault}"),
    };
    let rule = if ask.topic == Topic::Action { "Risk" } else { "Rule" };
    vec![
        fact("From", Tone::Text, from),
        fact(rule, Tone::Warning, ask.rule.clone()),
        fact("Why", Tone::Text, ask.reason.clone()),
    ]
}

pub fn page(ask: &Ask) -> Detail {
    let mut page = Detail::new(format!("Request {}", ask.id));
    page.paras.extend(facts(ask));
    page.fact("Time left", format!("{}, and then the answer is no", left_to_answer(ask)));
    page.fact("Digest", ask.digest.get(..16).unwrap_or_default());
    page.heading(match ask.topic {
        Topic::Command | Topic::Burst => "Command",
        Topic::Edit => "Change",
        Topic::Instruction => "Your words",
        Topic::Action => "Payload",
        Topic::Resource => "Request",
    });
    // Not `lines`, which would drop a carriage return unseen.
    page.paras.extend(ask.action.split('\n').map(|line| Para::new(Tone::Title, line.to_owned())));
    page
}
