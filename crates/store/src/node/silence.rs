//! Tells which nodes have gone silent. It compares no clocks, and the time in which this node could not look does not
//! count: after the database was away, every node has the rest of its lease to come back.

use std::collections::HashMap;
use std::time::Duration;

use crate::row;

row! {
    pub(super) struct Peer {
        pub(super) lease: i64,
        pub(super) process: String,
        pub(super) lease_ms: u32,
        pub(super) beats: i64,
    }
}

/// For each lease: its beats, and for how long they have been seen to stand.
#[derive(Default)]
pub(super) struct Silence(HashMap<i64, (i64, Duration)>);

impl Silence {
    /// Takes in a look, at least `interval` after the last. Returns those whose lease has run out.
    pub(super) fn note(&mut self, mut peers: Vec<Peer>, interval: Duration) -> Vec<Peer> {
        let silence = |peer: &Peer| match self.0.get(&peer.lease) {
            Some((beats, so_far)) if *beats == peer.beats => *so_far + interval,
            _ => Duration::ZERO,
        };
        self.0 = peers.iter().map(|peer| (peer.lease, (peer.beats, silence(peer)))).collect();
        peers.retain(|peer| self.0[&peer.lease].1.as_millis() >= peer.lease_ms.into());
        peers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_runs_out_after_its_own_time_and_a_beat_starts_that_anew() {
        let mut silence = Silence::default();
        let mut look = |beats: [i64; 2]| {
            let peer =
                |lease: i64, beats| Peer { lease, process: String::new(), lease_ms: 1_000 * lease as u32, beats };
            let silent = silence.note(vec![peer(2, beats[0]), peer(3, beats[1])], Duration::from_secs(1));
            silent.iter().map(|peer| peer.lease).collect::<Vec<_>>()
        };
        let silent = [[0, 0], [0, 0], [0, 0], [1, 0], [1, 1], [1, 1]].map(&mut look);
        assert_eq!(silent, [vec![], vec![], vec![2], vec![3], vec![], vec![2]]);
    }
}
