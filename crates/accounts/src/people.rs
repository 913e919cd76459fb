//! Those who sign in with a password. One person may be a member of several workspaces.

use std::time::Duration;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use synapse_base::token::{new_id, sha256_hex};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Error, Result, refuse};
use synapse_store::{Db, Store, Tx, install_sql, row};
use tokio::sync::Semaphore;

use crate::meters::Meter;

const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 12..=1_000;
const TRIES: u32 = 10;
const TRIES_WINDOW: Duration = Duration::from_mins(15);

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
    static TURN: Semaphore = Semaphore::const_new(1);
    let in_line = LINE.try_acquire().map_err(|_| Error::rate_limited("Too many are signing in at once", 2))?;
    let places = (in_line, TURN.acquire().await);
    let worked = tokio::task::spawn_blocking(move || (work(Argon2::default()), places));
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

fn tries_of(email: &str) -> Meter {
    Meter {
        subject: format!("sign-in {}", sha256_hex(email)),
        most: TRIES,
        window: TRIES_WINDOW,
        what: "tries in 15 minutes",
    }
}

/// An address that is not known is counted, timed and refused like a wrong password.
pub async fn verify(store: &Store, typed_email: &str, password: String) -> Result<Person> {
    let email = email(typed_email)?;
    let (person, tries) = (find(store, &email).await?, tries_of(&email));
    let tries = store.write(|tx| async move { tries.count(&tx).await.map(|()| tries) }).await?;
    let check = move |argon: Argon2<'_>| match person {
        Some(person) => argon.verify_password(password.as_bytes(), &*person.password_hash).ok().map(|()| person),
        None => argon.hash_password(password.as_bytes()).ok().and(None),
    };
    let Some(person) = slowly(check).await? else {
        refuse!(
            Unauthorized,
            "The email address or the password is wrong. If you have forgotten it, ask the operator for a link."
        );
    };
    store.write(|tx| async move { tries.reset(&tx).await }).await.map(|()| person)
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

    /// It ends their sessions, in every workspace.
    pub async fn set_password(&self, tx: &Tx, Password(hash): Password) -> Result<()> {
        tx.execute(install_sql!("UPDATE people SET password_hash = $2 WHERE id = $1", &self.id, hash)).await?;
        tx.execute(install_sql!(
            "DELETE FROM passes WHERE actor_id = $1 AND key_id = '' AND kind <> 'answer'",
            &self.id
        ))
        .await?;
        tries_of(&self.email).reset(tx).await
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
