//! Tells which nodes have gone silent. It compares no clocks, and the time in which this node could not look does not
//! count: after the database was unavailable, every node has the rest of its lease to come back.

use std::collections::HashMap;
use std::time::Duration;

use crate::row;

row! {
    /// Another node's row in `leases`.
    pub(super) struct Peer {
        pub(super) lease: i64,
        pub(super) process: String,
        pub(super) lease_ms: u32,
        pub(super) beats: i64,
    }
}

#[derive(Default)]
pub(super) struct Silence {
    by_lease: HashMap<i64, LastSeen>,
}

struct LastSeen {
    beats: i64,
    /// For how long this node has seen that count stand still.
    silent_for: Duration,
}

impl Silence {
    /// Records the peers as they are now, at least `interval` after the last call. Returns those whose lease has run
    /// out.
    pub(super) fn observe(&mut self, peers: Vec<Peer>, interval: Duration) -> Vec<Peer> {
        let before = std::mem::take(&mut self.by_lease);
        let mut expired = Vec::new();
        for peer in peers {
            let silent_for = match before.get(&peer.lease) {
                Some(seen) if seen.beats == peer.beats => seen.silent_for + interval,
                _ => Duration::ZERO,
            };
            self.by_lease.insert(peer.lease, LastSeen { beats: peer.beats, silent_for });
            if silent_for.as_millis() >= peer.lease_ms.into() {
                expired.push(peer);
            }
        }
        expired
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_runs_out_after_its_own_time_and_a_beat_starts_that_again() {
        let mut silence = Silence::default();
        let mut look = |beats: [i64; 2]| {
            let peer =
                |lease: i64, beats| Peer { lease, process: String::new(), lease_ms: 1_000 * lease as u32, beats };
            let silent = silence.observe(vec![peer(2, beats[0]), peer(3, beats[1])], Duration::from_secs(1));
            silent.iter().map(|peer| peer.lease).collect::<Vec<_>>()
        };
        let silent = [[0, 0], [0, 0], [0, 0], [1, 0], [1, 1], [1, 1]].map(&mut look);
        assert_eq!(silent, [vec![], vec![], vec![2], vec![3], vec![], vec![2]]);
    }
}
