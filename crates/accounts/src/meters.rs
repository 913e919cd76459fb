//! Rate limits. A use is counted in the transaction of what it is for, so that what is refused later has not counted.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use synapse_base::{Error, Result, Timestamp};
use synapse_store::{Json, Tx, install_sql};

use crate::Workspace;

const MINUTE: Duration = Duration::from_secs(60);
/// Uses that lie within this part of the window are kept as one entry.
const ENTRIES: u32 = 60;

pub struct Meter {
    pub subject: String,
    pub most: u32,
    pub window: Duration,
    /// What is counted, for the refusal.
    pub what: &'static str,
}

/// Oldest first: when some stop counting, and how many they are.
#[derive(Default, Serialize, Deserialize)]
struct Uses(Vec<(Timestamp, u32)>);

impl Uses {
    /// The error is how long it is until there is room.
    fn add(&mut self, now: Timestamp, most: u32, window: Duration) -> Result<(), Duration> {
        self.0.retain(|(until, _)| *until > now);
        let mut newest_first = self.0.iter().rev().scan(0, |sum, (until, count)| {
            *sum += count;
            Some((*until, *sum))
        });
        if let Some((until, _)) = newest_first.find(|(_, sum)| *sum >= most) {
            return Err(now.time_until(until));
        }
        let (until, step) = (now.plus(window), (window / ENTRIES).as_millis() as i64);
        match self.0.last_mut() {
            Some((last, count)) if last.0 / step >= until.0 / step => (*last, *count) = (until.max(*last), *count + 1),
            _ => self.0.push((until, 1)),
        }
        Ok(())
    }
}

impl Meter {
    pub fn of_starts(workspace: &Workspace, sender: impl FnOnce() -> String) -> Option<Self> {
        let most = workspace.plan()?.starts_a_minute?;
        Some(Self {
            subject: format!("starts {}", sender()),
            most,
            window: MINUTE,
            what: "runs, answers and chat turns a minute",
        })
    }

    pub fn of_searches(workspace: &Workspace, sender: impl FnOnce() -> String) -> Option<Self> {
        let most = workspace.plan()?.searches_a_minute?;
        Some(Self { subject: format!("searches {}", sender()), most, window: MINUTE, what: "searches a minute" })
    }

    pub async fn count(&self, tx: &Tx) -> Result<()> {
        let lock = install_sql!(
            "INSERT INTO meters VALUES ($1, $2, '[]') ON CONFLICT (subject) DO UPDATE SET expires_at = excluded.expires_at RETURNING uses",
            &self.subject,
            Timestamp::now().plus(self.window),
        );
        let Json::<Uses>(mut uses) = tx.one(lock).await?;
        if uses.0.is_empty() {
            tx.execute(install_sql!(
                "DELETE FROM meters WHERE expires_at < $1",
                Timestamp(Timestamp::now().0 - 86_400_000)
            ))
            .await?;
        }
        if let Err(wait) = uses.add(Timestamp::now(), self.most, self.window) {
            return Err(Error::rate_limited(
                &format!("The limit is {} {}", self.most, self.what),
                wait.as_secs_f64().ceil() as u32,
            ));
        }
        tx.execute(install_sql!("UPDATE meters SET uses = $2 WHERE subject = $1", &self.subject, Json(uses)))
            .await
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_minute_holds_more_than_the_limit_and_the_wait_is_enough(most in 1..20u32, gaps in prop::collection::vec(prop_oneof![0..50i64, 0..9_000i64], 0..300)) {
            let (mut uses, mut now, mut passed) = (Uses::default(), Timestamp(0), Vec::new());
            for gap in gaps {
                now.0 += gap;
                let outcome = uses.add(now, most, MINUTE);
                passed.extend(outcome.is_ok().then_some(now.0));
                let within = |ms| passed.iter().filter(|at| now.0 - **at < ms).count() as u32;
                prop_assert!(within(60_000) <= most && uses.0.len() <= 61);
                if let Err(wait) = outcome {
                    prop_assert!(within(61_000) >= most);
                    prop_assert!(Uses(uses.0.clone()).add(now.plus(wait), most, MINUTE).is_ok());
                }
            }
        }
    }
}
