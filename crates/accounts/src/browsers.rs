//! Where a password comes from, and the browsers in which a person has signed in before.
//!
//! Neither proves anything. They only decide in which queue an attempt waits; see [`crate::attempts`].

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use synapse_base::ids::PersonId;
use synapse_base::secret::sha256_hex;
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Tx, install_sql};

/// Each known browser has its own queue of attempts, so their number must be bounded.
const KNOWN_FOR_A_PERSON: u32 = 10;

#[derive(Clone)]
pub struct Browser {
    /// The digest of the secret in its cookie.
    pub(crate) id: String,
    pub(crate) network: IpAddr,
}

impl Browser {
    /// `peer` is the other end of the connection, and `forwarded_for` its last `X-Forwarded-For` header.
    pub fn new(secret: &str, peer: IpAddr, forwarded_for: Option<&str>) -> Self {
        Self { id: sha256_hex(secret), network: network_of(peer, forwarded_for) }
    }

    pub(crate) async fn is_known_to(&self, db: &Db, person_id: &PersonId) -> Result<bool> {
        let select =
            install_sql!("SELECT id FROM known_browsers WHERE person_id = $1 AND id = $2", person_id, &self.id);
        Ok(db.first::<String>(select).await?.is_some())
    }

    pub async fn remember(&self, tx: &Tx, person_id: &PersonId) -> Result<()> {
        let upsert = install_sql!(
            "INSERT INTO known_browsers (person_id, id, signed_in_at) VALUES ($1, $2, $3)
             ON CONFLICT (person_id, id) DO UPDATE SET signed_in_at = $3",
            person_id,
            &self.id,
            Timestamp::now(),
        );
        tx.execute(upsert).await?;
        let forget_the_oldest = install_sql!(
            "DELETE FROM known_browsers WHERE person_id = $1 AND id NOT IN
               (SELECT id FROM known_browsers WHERE person_id = $1 ORDER BY signed_in_at DESC LIMIT $2)",
            person_id,
            KNOWN_FOR_A_PERSON,
        );
        tx.execute(forget_the_oldest).await?;
        Ok(())
    }
}

fn network_of(peer: IpAddr, forwarded_for: Option<&str>) -> IpAddr {
    let peer = peer.to_canonical();
    let address = match forwarded_for.and_then(last_address) {
        Some(client) if may_be_a_proxy(peer) => client.to_canonical(),
        _ => peer,
    };
    match address {
        IpAddr::V4(_) => address,
        // One household can choose the second half of its addresses freely.
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

/// The nearest proxy wrote the last entry. The client may have written those before it.
fn last_address(forwarded_for: &str) -> Option<IpAddr> {
    let last = forwarded_for.rsplit(',').next()?.trim();
    if let Ok(address) = last.parse() {
        return Some(address);
    }
    let with_port: SocketAddr = last.parse().ok()?;
    Some(with_port.ip())
}

fn may_be_a_proxy(peer: IpAddr) -> bool {
    match peer {
        IpAddr::V4(address) => address.is_loopback() || address.is_private(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unique_local(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_nearby_proxy_s_own_entry_names_the_network() {
        for (peer, forwarded_for, network) in [
            ("203.0.113.7", Some("198.51.100.1"), "203.0.113.7"),
            ("::ffff:10.0.0.2", Some("198.51.100.1, 203.0.113.7"), "203.0.113.7"),
            ("127.0.0.1", Some("203.0.113.7:50123"), "203.0.113.7"),
            ("127.0.0.1", Some("unknown"), "127.0.0.1"),
            ("2001:db8:1:2:3:4:5:6", None, "2001:db8:1:2::"),
        ] {
            assert_eq!(super::network_of(peer.parse().unwrap(), forwarded_for).to_string(), network);
        }
    }
}
