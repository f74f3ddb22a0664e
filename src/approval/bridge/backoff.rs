//! Says how long to leave a server alone after it has failed. The pause grows with each failure.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long there must be no failure before earlier ones stop counting.
const STEADY: Duration = Duration::from_secs(60);

/// A success does not reset the pause, because a server may answer one kind of call and refuse the
/// next kind every time. Only time without a failure does.
#[derive(Default)]
pub(super) struct Backoff {
    pause: Duration,
    last_failure: Option<Instant>,
    /// Whether a call has succeeded since the failures began.
    recovered: bool,
    /// Whether a call has failed again after that.
    relapsed: bool,
}

impl Backoff {
    /// Returns how long to wait, which is twice as long as the last time.
    pub fn failed(&mut self) -> Duration {
        self.reset_if_steady();
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        (self.last_failure, self.relapsed) = (Some(Instant::now()), self.recovered);
        self.pause
    }

    /// Returns whether the trouble seems to be over, which it does not while failures keep recurring.
    pub fn succeeded(&mut self) -> bool {
        self.reset_if_steady();
        self.recovered = self.last_failure.is_some();
        !self.relapsed
    }

    fn reset_if_steady(&mut self) {
        if self.last_failure.is_some_and(|time| time.elapsed() > STEADY) {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_although_every_other_call_succeeds() {
        let mut backoff = Backoff::default();
        let rounds = [(); 7].map(|()| (backoff.failed().as_millis(), backoff.succeeded()));
        assert_eq!(rounds.map(|round| round.0), [500, 1000, 2000, 4000, 8000, 10_000, 10_000]);
        assert_eq!(rounds.map(|round| round.1), [true, false, false, false, false, false, false]);
    }
}
