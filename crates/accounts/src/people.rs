//! Those who sign in with a password. One person may be a member of several workspaces.

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use synapse_base::ids::new_id;
use synapse_base::secret::sha256_hex;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Error, Result, refuse};
use synapse_store::{Db, Store, Tx, install_sql, row};
use tokio::sync::Semaphore;

use crate::browsers::Browser;
use crate::tokens;
use crate::tries::{Standing, Turn};

const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 12..=1_000;

row! {
    #[derive(Clone)]
    pub struct Person {
        pub id: String,
        pub email: String,
        pub name: String,
        password_hash: String,
    }
}

/// As it is stored and looked up.
pub fn email(typed: &str) -> Result<String> {
    let email = typed.trim().to_lowercase();
    let is_whole =
        email.split_once('@').is_some_and(|(name, host)| !name.is_empty() && !host.is_empty() && !host.contains('@'));
    if !is_whole || name_fault(&email).is_some() || email.contains([' ', ',', ';', '<']) {
        refuse!(InvalidArguments, "{} is not one email address. Give the address alone.", quote(typed));
    }
    Ok(email)
}

/// By id or email address.
pub async fn find(db: &Db, reference: &str) -> Result<Option<Person>> {
    db.first(install_sql!(
        "SELECT id, email, name, password_hash FROM people WHERE id = $1 OR email = $1",
        reference.trim().to_lowercase()
    ))
    .await
}

/// One at a time and few in line, as each takes 19 MiB and a core.
async fn slowly<T: Send + 'static>(work: impl FnOnce(Argon2<'static>) -> T + Send + 'static) -> Result<T> {
    static LINE: Semaphore = Semaphore::const_new(64);
    let _in_line = LINE.try_acquire().map_err(|_| Error::rate_limited("Too many are signing in at once", 2))?;
    one_at_a_time(work).await
}

async fn one_at_a_time<T: Send + 'static>(work: impl FnOnce(Argon2<'static>) -> T + Send + 'static) -> Result<T> {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let worked = tokio::task::spawn_blocking(move || (work(Argon2::default()), turn));
    worked.await.map(|(result, _)| result).map_err(Error::internal)
}

pub struct Password(String);

impl Password {
    pub async fn new(typed: String) -> Result<Self> {
        if !PASSWORD_CHARS.contains(&typed.chars().count()) {
            refuse!(
                InvalidArguments,
                "A password has {} to {} characters. A few words will do.",
                PASSWORD_CHARS.start(),
                PASSWORD_CHARS.end()
            );
        }
        let hash = slowly(move |argon| argon.hash_password(typed.as_bytes()).map(|hash| hash.to_string())).await?;
        hash.map(Self).map_err(Error::internal)
    }
}

/// An address that is not known is counted, timed and refused like a wrong password. `browser` is `None` for someone
/// who is signed in to this account.
pub async fn verify(store: &Store, typed_email: &str, password: String, browser: Option<&Browser>) -> Result<Person> {
    let email = email(typed_email)?;
    let person = find(store, &email).await?;
    let (person_id, password_hash) = person.as_ref().map_or(("", ""), |person| (&person.id, &person.password_hash));
    let standing = match browser {
        None => Standing::SignedIn,
        Some(browser) if browser.is_known_to(store, person_id).await? => Standing::KnownBrowser(browser.id.clone()),
        Some(browser) => Standing::Stranger(browser.network),
    };
    // The tries at an old password do not count against a new one.
    let account = sha256_hex(&format!("{email} {password_hash}"));
    let turn = Turn::wait_for(store, account, &standing).await?;
    let check = move |argon: Argon2<'_>| match person {
        Some(person) => argon.verify_password(password.as_bytes(), &*person.password_hash).ok().map(|()| person),
        None => argon.hash_password(password.as_bytes()).ok().and(None),
    };
    // Strangers who guess at other accounts must not crowd out someone who is known.
    let checked = if standing.is_a_stranger() { slowly(check).await? } else { one_at_a_time(check).await? };
    let person = checked.ok_or_else(|| wrong_password(&turn))?;
    store.write(|tx| async move { turn.succeed(&tx).await }).await.map(|()| person)
}

fn wrong_password(turn: &Turn) -> Error {
    let wrong = "The email address or the password is wrong. If you have forgotten it, ask the operator for a link.";
    match turn.slowed_by() {
        None => Error::new(Code::Unauthorized, wrong),
        Some(gap) => Error {
            retry_after: Some(gap.as_secs() as u32),
            ..Error::new(Code::RateLimited, format!("{wrong} After so many wrong tries, each one takes longer."))
        },
    }
}

/// Makes a new password and a new session take turns, so that no session begins by a link that has just ended.
pub async fn lock(tx: &Tx, person_id: &str) -> Result<()> {
    tx.execute(install_sql!("UPDATE people SET name = name WHERE id = $1", person_id)).await.map(drop)
}

impl Person {
    pub fn new(email: String, name: &str, Password(password_hash): Password) -> Result<Self> {
        if let Some(fault) = name_fault(name.trim()) {
            refuse!(InvalidArguments, "Your name {fault}.");
        }
        Ok(Self { id: new_id("per"), email, name: name.trim().into(), password_hash })
    }

    /// Stores them if they are new. Refuses if their password has changed since it was checked.
    pub async fn ensure_stored(&self, tx: &Tx) -> Result<()> {
        let upsert = install_sql!(
            "INSERT INTO people VALUES ($1, $2, $3, $4) ON CONFLICT (email) DO UPDATE SET name = people.name WHERE people.password_hash = $4",
            &self.id,
            &self.email,
            &self.name,
            &self.password_hash
        );
        if tx.execute(upsert).await? == 0 {
            refuse!(Unauthorized, "The account changed meanwhile. Load the page again.");
        }
        Ok(())
    }

    /// It ends their sessions and links, in every workspace.
    pub async fn set_password(&self, tx: &Tx, Password(hash): Password) -> Result<()> {
        tx.execute(install_sql!("UPDATE people SET password_hash = $2 WHERE id = $1", &self.id, hash)).await?;
        tokens::end_all_of(tx, &self.id).await
    }
}

pub(crate) async fn forget_those_with_no_workspace(tx: &Tx) -> Result<()> {
    // On PostgreSQL the first waits for someone who is just joining another, and only a second statement sees that.
    tx.execute(install_sql!(
        "UPDATE people SET name = name WHERE NOT EXISTS (SELECT 1 FROM members WHERE actor_id = people.id)"
    ))
    .await?;
    tx.execute(install_sql!("DELETE FROM people WHERE NOT EXISTS (SELECT 1 FROM members WHERE actor_id = people.id)"))
        .await
        .map(drop)
}
