//! Works out one machine's fixed share of the trials, from a flag or a scheduler's variables.

use color_eyre::eyre::{Result, eyre};
use serde::{Deserialize, Serialize};

use crate::sandbox::Env;

const SLURM: &str = "SLURM_ARRAY_TASK_ID";
const KUBERNETES: &str = "JOB_COMPLETION_INDEX";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{index}/{count}")]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Reads `I/N`, `auto/N` or `auto`. Share 0 is share N, so a scheduler may count from either.
    pub fn parse(given: &str, env: &Env) -> Result<Self> {
        let usage =
            || eyre!("--shard {given}: write I/N with I at most N, as in 2/4, or auto, or auto/N");
        let (index, count) = match given.split_once('/') {
            None if given == "auto" => {
                let (index, count) = (scheduled(env)?, array_size(env)?);
                (index % count, count)
            }
            None => return Err(usage()),
            Some((index, count)) => {
                let count: u32 = count.parse().ok().filter(|count| *count > 0).ok_or_else(usage)?;
                match index {
                    "auto" => (scheduled(env)?, count),
                    index => (index.parse().map_err(|_| usage())?, count),
                }
            }
        };
        match index {
            0 => Ok(Self { index: count, count }),
            _ if index <= count => Ok(Self { index, count }),
            _ => Err(eyre!("--shard {given}: there is no share {index} among {count}")),
        }
    }

    /// Whether this process is one of a scheduler's many.
    pub fn is_offered(env: &Env) -> bool {
        scheduled(env).is_ok()
    }

    /// What tells its files from the others in their folder.
    pub(super) fn suffix(self) -> String {
        if self == Self::WHOLE {
            String::new()
        } else {
            format!("-{}-of-{}", self.index, self.count)
        }
    }

    /// Whether it has the trial at this place, from 0, in a list of all trials.
    pub fn has(self, place: usize) -> bool {
        place % self.count.max(1) as usize + 1 == self.index as usize
    }
}

fn number(env: &Env, name: &str) -> Option<u32> {
    env.get(name)?.trim().parse().ok()
}

fn scheduled(env: &Env) -> Result<u32> {
    number(env, SLURM).or_else(|| number(env, KUBERNETES)).ok_or_else(|| {
        eyre!(
            "--shard auto: neither {SLURM} nor {KUBERNETES} holds a number; give the share as I/N"
        )
    })
}

/// Only an array without gaps has one member for each share.
fn array_size(env: &Env) -> Result<u32> {
    let [count, first, last] =
        ["COUNT", "MIN", "MAX"].map(|ending| number(env, &format!("SLURM_ARRAY_TASK_{ending}")));
    let advice = "give the number of shares, as in auto/4";
    match (count.filter(|count| *count > 0), first.zip(last)) {
        (None, _) => {
            Err(eyre!("--shard auto: the scheduler does not say how many there are; {advice}"))
        }
        (Some(count), Some((first, last)))
            if first > 1 || last.checked_sub(first) != Some(count - 1) =>
        {
            Err(eyre!("--shard auto: the array does not count up by one from 0 or 1; {advice}"))
        }
        (Some(count), _) => Ok(count),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(given: &str, env: &[(&str, u32)]) -> Result<String, String> {
        let name = |short: &str| {
            if short.len() > 5 { short.to_owned() } else { format!("SLURM_ARRAY_TASK_{short}") }
        };
        let env = env.iter().map(|(short, value)| (name(short), value.to_string())).collect();
        Shard::parse(given, &env).map(|shard| shard.to_string()).map_err(crate::util::message)
    }

    #[test]
    fn shares_counted_from_zero_or_one_hold_each_trial_once() {
        for first in [0, 1] {
            let shards = [0, 1, 2]
                .map(|index| Shard::parse(&format!("{}/3", first + index), &Env::new()).unwrap());
            assert!(
                (0..20).all(|place| shards.iter().filter(|shard| shard.has(place)).count() == 1)
            );
        }
    }

    #[test]
    fn schedulers_name_the_share() {
        for (given, [id, count, first, last], share) in [
            ("auto", [2, 4, 1, 4], "2/4"),
            ("auto", [0, 4, 0, 3], "4/4"),
            ("auto/4", [3, 1, 3, 3], "3/4"),
        ] {
            let env = [("ID", id), ("COUNT", count), ("MIN", first), ("MAX", last)];
            assert_eq!(parse(given, &env).unwrap(), share);
        }
        assert_eq!(parse("auto/5", &[(KUBERNETES, 1)]).unwrap(), "1/5");
    }

    #[test]
    fn a_share_that_could_lose_trials_is_refused() {
        for given in ["3/2", "1/0", "2", "-1/2", "a/b", "", "auto", "auto/2"] {
            assert!(parse(given, &[]).unwrap_err().starts_with("--shard"), "{given}");
        }
        let gaps = parse("auto", &[("ID", 3), ("COUNT", 2), ("MIN", 1), ("MAX", 3)]);
        let again = parse("auto", &[("ID", 3), ("COUNT", 1), ("MIN", 3), ("MAX", 3)]);
        for refused in [gaps, again, parse("auto", &[(KUBERNETES, 1)])] {
            assert!(refused.unwrap_err().contains("auto/4"));
        }
    }
}
