//! Rate limits. A use is counted in the transaction of its work, so work that is refused later does not count.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use synapse_base::{Error, Result, Timestamp};
use synapse_store::{Json, Tx, install_sql};

use crate::Workspace;

const MINUTE: Duration = Duration::from_secs(60);
/// A window is divided into this many parts. The uses within one part are kept as one entry.
const ENTRIES: u32 = 60;
/// A meter is deleted when it has been expired for this long.
const KEPT_MILLISECONDS: i64 = 24 * 60 * 60 * 1_000;

pub struct Meter {
    pub subject: String,
    pub most: u32,
    pub window: Duration,
    /// What is counted, in the words of the error message.
    pub what: &'static str,
}

/// The uses that still count, oldest first. Each entry holds when its uses stop counting, and how many they are.
#[derive(Default, Serialize, Deserialize)]
struct Uses(Vec<(Timestamp, u32)>);

impl Uses {
    /// Counts one more use. The error is the time until there is room for it.
    fn add(&mut self, now: Timestamp, most: u32, window: Duration) -> Result<(), Duration> {
        self.0.retain(|(until, _)| *until > now);
        if let Some(until) = self.full_until(most) {
            return Err(now.time_until(until));
        }
        let until = now.plus(window);
        let step = (window / ENTRIES).as_millis() as i64;
        match self.0.last_mut() {
            Some((last, count)) if last.0 / step >= until.0 / step => {
                *last = until.max(*last);
                *count += 1;
            }
            _ => self.0.push((until, 1)),
        }
        Ok(())
    }

    /// If `most` uses count now, this returns the time from which fewer do.
    fn full_until(&self, most: u32) -> Option<Timestamp> {
        let mut sum = 0;
        for (until, count) in self.0.iter().rev() {
            sum += count;
            if sum >= most {
                return Some(*until);
            }
        }
        None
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
            "INSERT INTO meters VALUES ($1, $2, '[]')
             ON CONFLICT (subject) DO UPDATE SET expires_at = excluded.expires_at RETURNING uses",
            &self.subject,
            Timestamp::now().plus(self.window),
        );
        let Json::<Uses>(mut uses) = tx.one(lock).await?;
        if uses.0.is_empty() {
            let long_ago = Timestamp(Timestamp::now().0 - KEPT_MILLISECONDS);
            tx.execute(install_sql!("DELETE FROM meters WHERE expires_at < $1", long_ago)).await?;
        }
        if let Err(wait) = uses.add(Timestamp::now(), self.most, self.window) {
            let limit = format!("The limit is {} {}", self.most, self.what);
            return Err(Error::rate_limited(&limit, wait.as_secs_f64().ceil() as u32));
        }
        tx.execute(install_sql!("UPDATE meters SET uses = $2 WHERE subject = $1", &self.subject, Json(uses))).await?;
        Ok(())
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
        fn no_minute_holds_more_than_the_limit_and_the_wait_is_enough(
            most in 1..20u32,
            gaps in prop::collection::vec(prop_oneof![0..50i64, 0..9_000i64], 0..300),
        ) {
            let mut uses = Uses::default();
            let mut now = Timestamp(0);
            let mut passed = Vec::new();
            for gap in gaps {
                now.0 += gap;
                let outcome = uses.add(now, most, MINUTE);
                if outcome.is_ok() {
                    passed.push(now.0);
                }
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
