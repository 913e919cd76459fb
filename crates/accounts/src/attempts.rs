//! The pace at which an account's password can be tried.
//!
//! A limit that refuses would let a stranger lock the owner out. So attempts wait in a queue, which moves more slowly
//! the more of them have failed. An account has a fixed number of queues, so guessing is bounded whatever a caller
//! claims about itself. A stranger can fill only the queues for strangers.

use std::net::IpAddr;
use std::time::Duration;

use synapse_base::{Error, Result, Timestamp};
use synapse_store::{Store, Tx, install_sql, row};
use tokio::sync::Semaphore;

/// This many attempts need not wait. Each time that as many more have failed, the gap between two grows by a second.
const QUICK_ATTEMPTS: u32 = 10;
const LONGEST_GAP: Duration = Duration::from_secs(20);
/// Proxies commonly give up after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(45);
const FORGOTTEN_AFTER: Duration = Duration::from_hours(24);

/// Strangers who wait must not use up the requests that the server can hold.
static WAITING_STRANGERS: Semaphore = Semaphore::const_new(256);

/// What is known of whoever gives a password.
#[derive(Clone)]
pub(crate) enum Source {
    SignedIn,
    KnownBrowser(String),
    Stranger(IpAddr),
}

impl Source {
    pub(crate) fn is_a_stranger(&self) -> bool {
        matches!(self, Self::Stranger(_))
    }
}

/// Permission to try one password.
pub(crate) struct Attempt {
    account: String,
    /// The rows that count it, in the order in which they are locked.
    counted_in: Vec<String>,
    /// How many attempts of its queue came before it.
    earlier: u32,
    starts_at: Timestamp,
}

row! {
    struct Count {
        earlier: u32,
        next_starts_at: Timestamp,
    }
}

impl Attempt {
    /// Joins the account's queue for `source`, and waits until the attempt may start.
    pub(crate) async fn wait_for(store: &Store, account: String, source: &Source) -> Result<Self> {
        let is_a_stranger = source.is_a_stranger();
        let source = source.clone();
        let attempt = store.write(|tx| async move { Self::reserve(&tx, account, source).await }).await?;
        let wait = Timestamp::now().time_until(attempt.starts_at);
        if wait.is_zero() {
            return Ok(attempt);
        }
        let _permit =
            if is_a_stranger { Some(WAITING_STRANGERS.try_acquire().map_err(|_| queue_is_full(wait))?) } else { None };
        tokio::time::sleep(wait).await;
        Ok(attempt)
    }

    async fn reserve(tx: &Tx, account: String, source: Source) -> Result<Self> {
        let mut counted_in = Vec::new();
        let mut counted_elsewhere = 0;
        let queue = match source {
            Source::SignedIn => "signed in".to_owned(),
            Source::KnownBrowser(id) => format!("browser {id}"),
            Source::Stranger(network) => {
                let own_count = format!("network {network}");
                let from_network = count(tx, &account, &own_count).await?;
                counted_in.push(own_count);
                if from_network.earlier < QUICK_ATTEMPTS {
                    "new networks".to_owned()
                } else {
                    counted_elsewhere = QUICK_ATTEMPTS;
                    "networks that keep failing".to_owned()
                }
            }
        };
        let in_queue = count(tx, &account, &queue).await?;
        let earlier = in_queue.earlier + counted_elsewhere;
        let now = Timestamp::now();
        let starts_at = in_queue.next_starts_at.max(now);
        let wait = now.time_until(starts_at);
        if wait > LONGEST_WAIT {
            return Err(queue_is_full(wait - LONGEST_WAIT));
        }
        let reserve = install_sql!(
            "UPDATE password_tries SET next_turn_at = $3 WHERE account = $1 AND line = $2",
            &account,
            &queue,
            starts_at.plus(gap_after(earlier + 1)),
        );
        tx.execute(reserve).await?;
        counted_in.push(queue);
        Ok(Self { account, counted_in, earlier, starts_at })
    }

    /// How long the next attempt of its queue must wait, once the quick ones are used up.
    pub(crate) fn slowed_by(&self) -> Option<Duration> {
        Some(gap_after(self.earlier)).filter(|gap| !gap.is_zero())
    }

    /// The password was right, so the counts of this attempt start again from zero.
    pub(crate) async fn succeed(self, tx: &Tx) -> Result<()> {
        for queue in self.counted_in {
            let delete =
                install_sql!("DELETE FROM password_tries WHERE account = $1 AND line = $2", &self.account, queue);
            tx.execute(delete).await?;
        }
        Ok(())
    }
}

fn gap_after(attempts: u32) -> Duration {
    Duration::from_secs((attempts / QUICK_ATTEMPTS).into()).min(LONGEST_GAP)
}

/// Counts one more attempt, and locks the row.
async fn count(tx: &Tx, account: &str, queue: &str) -> Result<Count> {
    let now = Timestamp::now();
    let upsert = install_sql!(
        "INSERT INTO password_tries (account, line, tries, next_turn_at, expires_at) VALUES ($1, $2, 1, $3, $4)
         ON CONFLICT (account, line) DO UPDATE
         SET tries = CASE WHEN password_tries.expires_at > $3 THEN password_tries.tries + 1 ELSE 1 END, expires_at = $4
         RETURNING tries - 1, next_turn_at",
        account,
        queue,
        now,
        now.plus(FORGOTTEN_AFTER),
    );
    let count: Count = tx.one(upsert).await?;
    if count.earlier == 0 {
        tx.execute(install_sql!("DELETE FROM password_tries WHERE expires_at < $1", now)).await?;
    }
    Ok(count)
}

fn queue_is_full(wait: Duration) -> Error {
    let mut error = Error::rate_limited("Too many passwords are being tried", wait.as_secs() as u32 + 1);
    error.message += " A browser in which you have signed in before need not wait, nor does a link from the operator.";
    error
}
