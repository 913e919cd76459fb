//! Random workflows, cut off at every commit, end as they do uninterrupted.

use proptest::prelude::*;
use synapse_workflow::machine::{Event, Status};

use crate::harness::seeded;
use crate::random::{
    AT_ONCE_AND_GOING_ON, IN_TURN_AND_GOING_ON, Shape, finish, finish_in_order, next_event, shapes, start,
};

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_run_cut_off_at_every_commit_ends_as_an_uninterrupted_one(shapes in shapes(), seed: u64) {
        let mut whole = start(&shapes, false);
        let mut cut = start(&shapes, true);
        finish(&mut whole, seed, false);
        finish(&mut cut, seed, true);
        prop_assert_eq!(&cut.records, &whole.records);
        prop_assert_eq!(cut.state(), whole.state());
        prop_assert_eq!(cut.response(), whole.response());
        prop_assert_eq!(cut.run.usage(), whole.run.usage());
    }

    #[test]
    fn cancelling_and_retrying_repeats_no_finished_step(shapes in shapes(), seed: u64) {
        let mut run = start(&shapes, true);
        while run.run.status() != Status::Completed {
            if run.run.status() != Status::Failed {
                let open = run.questions.len() + run.awaited.len();
                run.send(Event::Cancel).unwrap();
                prop_assert!(run.questions.is_empty() && run.timers.is_empty() && run.awaited.is_empty());
                let finished = run.records.len();
                let was_failing = run.records.last().is_some_and(|record| record.error.is_some());
                run.send(Event::Retry).unwrap();
                let open_again = run.questions.len() + run.awaited.len();
                prop_assert!(was_failing || open == 0 || (run.records.len(), open_again) == (finished, open));
            }
            let event = next_event(&mut run, seed).unwrap_or(Event::Retry);
            if run.run.status() != Status::Completed {
                run.send(event).unwrap();
            }
        }
        let finished = run.records.iter().filter(|record| record.iteration.is_none() && record.error.is_none());
        let mut top_level: Vec<_> = finished.map(|record| &record.step_id).collect();
        let count = top_level.len();
        top_level.sort();
        top_level.dedup();
        prop_assert_eq!(top_level.len(), count);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn items_at_once_leave_the_same_state_as_items_in_turn(body in shapes(), seed: u64) {
        let mut in_turn = start(&[Shape::Loop(IN_TURN_AND_GOING_ON, body.clone())], false);
        let mut at_once = start(&[Shape::Loop(AT_ONCE_AND_GOING_ON, body)], true);
        finish_in_order(&mut in_turn, seed);
        finish_in_order(&mut at_once, seed);
        prop_assert_eq!(at_once.state(), in_turn.state());
        prop_assert_eq!(at_once.response(), in_turn.response());
        prop_assert_eq!(at_once.counts(), in_turn.counts());
    }
}
