//! Masking a run's request before it is stored or shown.

use crate::approval::policy::Concern;
use crate::protocol::Topic;
use crate::secret;
use crate::util::text;

const LONGEST_SUMMARY: usize = 200;

/// The concern's texts with no secret in them, and no start of one.
pub(super) fn masked(concern: &Concern) -> Concern {
    let [mut summary, action, mut reason] = [&concern.summary, &concern.action, &concern.reason]
        .map(|text| secret::mask(text).into_owned());
    // Policy knows no secrets, and shortens the action to quote it. Half of a secret cannot be
    // recognised, so those quotations are compared with the action as it is once masked.
    if action != concern.action {
        if concern.topic != Topic::Edit {
            summary = text::one_line(&text::visible(&action), LONGEST_SUMMARY);
        }
        reason = without_cut_secrets(&reason, &concern.action, &action);
    }
    if matches!(concern.topic, Topic::Command | Topic::Burst)
        && shell_operators(&action) < shell_operators(&concern.action)
    {
        reason +=
            " The masked part holds shell syntax, so it could run something that you cannot see.";
    }
    Concern { summary, action, reason, ..concern.clone() }
}

/// Counts the characters with which one word of a command can start another, or redirect it.
fn shell_operators(command: &str) -> usize {
    command.matches(['`', '(', ';', '|', '&', '<', '>']).count()
}

/// Shortens each quotation of `exact` that ends in an ellipsis to what `masked` still shows of it.
fn without_cut_secrets(text: &str, exact: &str, masked: &str) -> String {
    let shorten = |piece: &str| {
        let Some(before) = piece.strip_suffix('…') else { return piece.to_owned() };
        let places = || before.char_indices().map(|(at, _)| at).chain([before.len()]);
        let start = places().find(|&at| exact.contains(&before[at..])).unwrap_or_default();
        let end = places().rfind(|&at| at >= start && masked.contains(&before[start..at]));
        format!("{}…", &before[..end.unwrap_or(start)])
    };
    text.split_inclusive('…').map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_loses_the_start_of_a_secret_and_nothing_else() {
        let (exact, masked) = ("déploy --as 'two words' now", "déploy --as '[masked]' now");
        let mend = |text| without_cut_secrets(text, exact, masked);
        assert_eq!(mend("Not `déploy --as 'two wo…`."), "Not `déploy --as '…`.");
        assert_eq!(mend("Not `déploy --a…`, nor … that."), "Not `déploy --a…`, nor … that.");
    }
}
