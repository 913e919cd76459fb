//! Checks that each persistent key can hand a value from one run to the next.

use synapse_base::words::{quote, suggest};

use crate::format::findings::Findings;
use crate::format::program::Program;
use crate::format::steps::Step;
use crate::keys::{self, MESSAGE_KEYS};

pub(crate) fn check(program: &Program, findings: &mut Findings) {
    for key in &program.persistent_keys {
        let place = format!("`persistent_keys` entry {}", quote(key));
        let is_in_a_loop = |step: &Step| program.all_containers_of(step).into_iter().any(Step::is_loop);
        let writers: Vec<_> = program.writers_of(key).collect();
        if let Some(fault) = keys::key_fault(key) {
            findings.fault(format!("{place}: it {fault}."));
        } else if MESSAGE_KEYS.contains(&key.as_str()) || keys::is_per_branch(key) {
            findings.fault(format!("{place}: each run sets this key anew. Copy it to a key of your own."));
        } else if writers.is_empty() && program.state_schema.get(key).is_none() {
            let hint = suggest(key, program.steps().filter_map(|step| step.output_key.as_deref()));
            findings.warn(format!("{place}: no step writes it.{hint} Make it a step's `output_key`."));
        } else if !writers.is_empty() && writers.into_iter().all(is_in_a_loop) {
            findings.block(format!(
                "{place}: only a loop writes it, so the next run would start with a list of each pass's result. Add a \
                 transform step after the loop that writes `state.{key}[-1].result` to it."
            ));
        }
    }
}
