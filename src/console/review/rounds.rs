//! Says above the diff where a patch came from, and how it stands to the other rounds of its work.

use crate::console::describe;
use crate::console::keys::{Action, Keymap};
use crate::console::run::Run;
use crate::console::widgets::{StyledLine, Tone};
use crate::protocol::Target;
use crate::review::Moved;
use crate::util::text::words;

/// At most one row each for news, for the round, for the earlier note and for the commits.
pub fn rows(run: &Run, keys: &Keymap) -> Vec<StyledLine> {
    [news(run, keys), round(run), earlier_note(run), origin(run)].into_iter().flatten().collect()
}

fn news(run: &Run, keys: &Keymap) -> Option<StyledLine> {
    let place = match run.state.setup.work.target {
        Some(Target::Revision { .. }) => "The branch",
        Some(Target::Staged) => "The index",
        _ => "The working tree",
    };
    let (what, then) = match (&run.rounds.later, run.rounds.moved) {
        (Some((_, later)), _) => {
            (format!("This work is at round {} now.", later.round.number()), "opens it.")
        }
        (None, Some(Moved::Changed)) => (format!("{place} has moved on."), "judges it again."),
        (None, Some(Moved::Emptied)) if run.side_files.decision.is_none() => {
            let what = format!("  {place} no longer has these changes to review.");
            return Some(StyledLine::new(Tone::Muted, what));
        }
        _ => return None,
    };
    let line = StyledLine::badge(Tone::Warning, "OUTDATED").and(Tone::Warning, format!(" {what} "));
    Some(line.and(Tone::Key, keys.label(Action::Again)).and(Tone::Warning, format!(" {then}")))
}

fn round(run: &Run) -> Option<StyledLine> {
    let round = Some(&run.state.setup.round).filter(|round| round.after > 0)?;
    let earlier = run.rounds.earlier.as_ref();
    let verdict = run.state.verdict.as_ref().filter(|_| run.is_sealed());
    let moved = earlier.zip(verdict).and_then(|(then, now)| then.movement(now));
    let same = earlier.filter(|then| then.since.files.is_empty());
    let same = same.map(|then| format!("nothing changed since round {}", then.number));
    let said = Vec::from_iter(moved.into_iter().chain(same)).join(" · ");
    let mut line = StyledLine::badge(Tone::Muted, &format!("ROUND {}", round.number()));
    line = line.space().and(Tone::Text, &said);
    let carried =
        || run.side_files.notes.open_comments().filter_map(|comment| comment.carried.as_ref());
    if let open @ 1.. = carried().count() {
        let gap = if said.is_empty() { "" } else { " · " };
        line = line.and(Tone::Text, format!("{gap}{}", words::count(open, "open comment")));
        if let ignored @ 1.. = carried().filter(|carried| !carried.changed).count() {
            line = line.and(Tone::Warning, format!(", {ignored} on unchanged lines"));
        }
    }
    Some(line)
}

fn earlier_note(run: &Run) -> Option<StyledLine> {
    if let Some(rejection) = &run.rounds.rejection {
        let said = format!(" This very patch was {}", rejection.words());
        return Some(StyledLine::badge(Tone::Bad, "SEEN BEFORE").and(Tone::Text, said));
    }
    let earlier = run.rounds.decision.as_ref()?;
    let lead = StyledLine::new(describe::choice_tone(earlier.decision.decision), "» ");
    Some(lead.and(Tone::Text, format!("Round {} was {}", earlier.round, earlier.words())))
}

fn origin(run: &Run) -> Option<StyledLine> {
    let work = &run.state.setup.work;
    let subjects = Vec::from_iter(work.commits.iter().map(|commit| commit.subject()));
    let commits = words::count(work.commit_count as usize, "commit");
    let lead = format!("  {commits} by {}: ", words::some_of(&work.authors(), 2));
    (!subjects.is_empty())
        .then(|| StyledLine::new(Tone::Muted, lead).and(Tone::Text, subjects.join("; ")))
}
