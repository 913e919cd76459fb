//! The pace at which an account's password can be tried.
//!
//! A limit that refuses would let a stranger lock the owner out. So tries wait in a line, which moves more slowly the
//! more of them have failed. An account has a fixed number of lines, so guessing is bounded whatever a caller claims
//! about itself. A stranger can fill only those lines that they can stand in.

use std::net::IpAddr;
use std::time::Duration;

use synapse_base::{Error, Result, Timestamp};
use synapse_store::{Store, Tx, install_sql};
use tokio::sync::Semaphore;

/// So many tries need not wait. Each time that as many more have failed, the gap between two grows by a second.
const QUICK_TRIES: u32 = 10;
const LONGEST_GAP: Duration = Duration::from_secs(20);
/// Proxies commonly give up after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(45);
const FORGOTTEN_AFTER: Duration = Duration::from_hours(24);

/// Strangers who wait must not use up the requests that the server can hold.
static WAITING_STRANGERS: Semaphore = Semaphore::const_new(256);

/// What is known of whoever gives a password.
#[derive(Clone)]
pub(crate) enum Standing {
    SignedIn,
    KnownBrowser(String),
    Stranger(IpAddr),
}

impl Standing {
    pub(crate) fn is_a_stranger(&self) -> bool {
        matches!(self, Self::Stranger(_))
    }
}

/// Leave to try one password.
pub(crate) struct Turn {
    account: String,
    /// The rows that count it, in the order in which they are locked.
    counted_in: Vec<String>,
    /// How many tries of its line came before it.
    earlier: u32,
    starts_at: Timestamp,
}

impl Turn {
    pub(crate) async fn wait_for(store: &Store, account: String, standing: &Standing) -> Result<Self> {
        let taker = standing.clone();
        let turn = store.write(|tx| async move { Self::take(&tx, account, taker).await }).await?;
        let wait = Timestamp::now().time_until(turn.starts_at);
        if !wait.is_zero() {
            let place = standing.is_a_stranger().then(|| WAITING_STRANGERS.try_acquire());
            let _place = place.transpose().map_err(|_| line_is_full(wait))?;
            tokio::time::sleep(wait).await;
        }
        Ok(turn)
    }

    async fn take(tx: &Tx, account: String, standing: Standing) -> Result<Self> {
        let mut counted_in = Vec::new();
        let mut counted_elsewhere = 0;
        let line = match standing {
            Standing::SignedIn => "signed in".to_owned(),
            Standing::KnownBrowser(id) => format!("browser {id}"),
            Standing::Stranger(network) => {
                let own_count = format!("network {network}");
                let (from_there, _) = count(tx, &account, &own_count).await?;
                counted_in.push(own_count);
                if from_there < QUICK_TRIES {
                    "new networks".to_owned()
                } else {
                    counted_elsewhere = QUICK_TRIES;
                    "networks that keep failing".to_owned()
                }
            }
        };
        let (in_this_line, next_turn_at) = count(tx, &account, &line).await?;
        let earlier = in_this_line + counted_elsewhere;
        let now = Timestamp::now();
        let starts_at = next_turn_at.max(now);
        if now.time_until(starts_at) > LONGEST_WAIT {
            return Err(line_is_full(now.time_until(starts_at) - LONGEST_WAIT));
        }
        let reserve = install_sql!(
            "UPDATE password_tries SET next_turn_at = $3 WHERE account = $1 AND line = $2",
            &account,
            &line,
            starts_at.plus(gap_after(earlier + 1)),
        );
        tx.execute(reserve).await?;
        counted_in.push(line);
        Ok(Self { account, counted_in, earlier, starts_at })
    }

    /// How long the next try of its line must wait, once the quick ones are used up.
    pub(crate) fn slowed_by(&self) -> Option<Duration> {
        Some(gap_after(self.earlier)).filter(|gap| !gap.is_zero())
    }

    /// The password was right, so its line starts afresh.
    pub(crate) async fn succeed(self, tx: &Tx) -> Result<()> {
        for line in self.counted_in {
            tx.execute(install_sql!(
                "DELETE FROM password_tries WHERE account = $1 AND line = $2",
                &self.account,
                line
            ))
            .await?;
        }
        Ok(())
    }
}

fn gap_after(tries: u32) -> Duration {
    Duration::from_secs((tries / QUICK_TRIES).into()).min(LONGEST_GAP)
}

/// Counts one more try, and locks the row. Returns how many came before it, and when the next may start.
async fn count(tx: &Tx, account: &str, line: &str) -> Result<(u32, Timestamp)> {
    let now = Timestamp::now();
    let upsert = install_sql!(
        "INSERT INTO password_tries (account, line, tries, next_turn_at, expires_at) VALUES ($1, $2, 1, $3, $4)
         ON CONFLICT (account, line) DO UPDATE
         SET tries = CASE WHEN password_tries.expires_at > $3 THEN password_tries.tries + 1 ELSE 1 END, expires_at = $4
         RETURNING tries - 1, next_turn_at",
        account,
        line,
        now,
        now.plus(FORGOTTEN_AFTER),
    );
    let (earlier, next_turn_at) = tx.one(upsert).await?;
    if earlier == 0 {
        tx.execute(install_sql!("DELETE FROM password_tries WHERE expires_at < $1", now)).await?;
    }
    Ok((earlier, next_turn_at))
}

fn line_is_full(wait: Duration) -> Error {
    let mut error = Error::rate_limited("Too many passwords are being tried", wait.as_secs() as u32 + 1);
    error.message += " A browser in which you have signed in before need not wait, nor does a link from the operator.";
    error
}
