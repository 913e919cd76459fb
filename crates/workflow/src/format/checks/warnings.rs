//! Warns of workflows that run, but probably not as their author means.

use std::collections::BTreeSet;

use synapse_base::words::{list, quote, suggest};

use crate::format::findings::Findings;
use crate::format::program::Program;
use crate::format::state_schema::Type;
use crate::format::step_type::StepType;
use crate::format::steps::Step;
use crate::keys::{self, USER_INPUT};
use crate::reads::Path;

pub(crate) fn add(program: &Program, findings: &mut Findings) {
    let mut warnings = Warnings { program, findings };
    warnings.unreached_steps();
    warnings.unwritten_keys();
    for step in program.steps() {
        warnings.evaluator_without_inputs(step);
        warnings.keys_that_become_lists(step);
        warnings.optional_fields(step);
        warnings.fields_of_the_message(step);
        for lane in step.lanes() {
            let members = program.members(step, lane);
            warnings.unfollowed_links(step, &members);
            warnings.links_against_the_list(lane, &members);
            warnings.steps_between_paths(lane, &members);
        }
    }
}

struct Warnings<'a> {
    program: &'a Program,
    findings: &'a mut Findings,
}

impl Warnings<'_> {
    fn warn(&mut self, step: &Step, problem: &str) {
        self.findings.warn(format!("Step {}: {problem}", quote(&step.id)));
    }

    fn fields_of_the_message(&mut self, step: &Step) {
        if step.reads.takes_the_message_for_a_dict && self.program.writers_of(USER_INPUT).next().is_none() {
            let problem = "`state.user_input` is a text, and only a template can step into its JSON. In a transform, write \
                           `json.loads(state.user_input)`; a condition can test that step's result.";
            self.warn(step, problem);
        }
    }

    fn unreached_steps(&mut self) {
        let program = self.program;
        let reached = program.steps_in_use();
        let unreached: Vec<_> = program.steps.keys().filter(|id| !reached.contains(id.as_str())).collect();
        if !reached.is_empty() && !unreached.is_empty() {
            self.findings.warn(format!(
                "No link leads to {}. The order of steps decides nothing: set `next_step_id` on the step before.",
                list(unreached)
            ));
        }
    }

    fn unwritten_keys(&mut self) {
        let program = self.program;
        let written = program.written_keys();
        for step in program.steps() {
            self.check_written(&format!("Step {}", quote(&step.id)), step.reads.keys.iter().collect(), &written);
        }
        self.check_written("`result_key`", program.result_key.iter().collect(), &written);
    }

    fn check_written(&mut self, place: &str, mut read: Vec<&String>, written: &BTreeSet<&str>) {
        read.retain(|key| !keys::is_internal(key) && !written.contains(key.as_str()));
        let Some(first) = read.first() else { return };
        let hint = suggest(first, written.iter().copied());
        self.findings.warn(format!(
            "{place} reads {}, which no step writes.{hint} Declare an input in `state_schema`.",
            list(&read)
        ));
    }

    fn evaluator_without_inputs(&mut self, step: &Step) {
        if step.step_type == StepType::Evaluator && step.reads.keys.is_empty() && step.id != self.program.entry {
            self.warn(step, "it sees only the run's message. Name what it should judge in `input_keys`.");
        }
    }

    fn keys_that_become_lists(&mut self, step: &Step) {
        let Some(looping) = step.as_loop() else { return };
        for key in &looping.collected_keys {
            let declared_type = self.program.state_schema.get(key).and_then(|entry| entry.kind);
            if declared_type.is_some_and(|kind| kind != Type::List) || self.is_a_total_read_after(key, step) {
                let last = format!("state.{key}[-1].result");
                self.warn(step, &format!("afterwards `{key}` is a list of each pass's result. The last is `{last}`."));
            }
        }
    }

    /// Whether `key` is a running total that a step outside the loop reads whole.
    fn is_a_total_read_after(&self, key: &str, loop_step: &Step) -> bool {
        let program = self.program;
        let whole = Path { key: key.to_owned(), field: None };
        program.writers_of(key).any(|writer| writer.reads.names(key))
            && program.steps().any(|step| step.reads.paths.contains(&whole) && !program.is_inside(step, loop_step))
    }

    fn optional_fields(&mut self, step: &Step) {
        // To a person or a model a field that was left out is empty, which is what the author means.
        if step.reads.needed_paths.is_empty() || step.only_shows_its_templates() {
            return;
        }
        for question in self.program.steps() {
            let Some(human) = question.as_human() else { continue };
            let Some(key) = &question.output_key else { continue };
            for field in human.fields.iter().filter(|field| !field.required) {
                let name = &field.name;
                if step.reads.needed_paths.contains(&Path { key: key.clone(), field: Some(name.clone()) }) {
                    let safe = format!("{{{{ state.{key}.{name} | default('') }}}}");
                    let question = quote(&question.id);
                    self.warn(step, &format!("{question} may be answered without {}. Write {safe}.", quote(name)));
                }
            }
        }
    }

    fn unfollowed_links(&mut self, container: &Step, members: &[&Step]) {
        for member in members {
            let Some(next) = &member.next else { continue };
            let is_followed = container.is_left_by(next) || members.iter().any(|other| other.id == *next);
            if !is_followed && self.program.steps.contains_key(next) {
                let container = quote(&container.id);
                let next = quote(next);
                self.warn(member, &format!("its link to {next} is not followed, as {container} does not list it."));
            }
        }
    }

    /// Links count only after a step has chosen, so a list in which none does runs in its own order.
    fn links_against_the_list(&mut self, lane: &[String], members: &[&Step]) {
        if members.iter().any(|member| member.has_choices() || member.detours().next().is_some()) {
            return;
        }
        for (id, listed_next) in lane.iter().zip(lane.iter().skip(1)) {
            let Some(step) = self.program.steps.get(id) else { continue };
            if let Some(next) = step.next.as_ref().filter(|next| *next != listed_next && lane.contains(next)) {
                let problem = format!(
                    "its link to {} is not followed, as its list has {} next.",
                    quote(next),
                    quote(listed_next)
                );
                self.warn(step, &problem);
            }
        }
    }

    /// In the list `[if, yes, more, no]`, only a link can say whether `more` is on the first path or on both.
    fn steps_between_paths(&mut self, lane: &[String], members: &[&Step]) {
        let linked: BTreeSet<_> = members.iter().flat_map(|member| member.links()).collect();
        for (position, id) in lane.iter().enumerate() {
            let Some(chooser) = self.program.steps.get(id) else { continue };
            let targets: BTreeSet<_> = chooser.choices().into_iter().collect();
            let later = &lane[position + 1..];
            let Some(last_target) = later.iter().rposition(|id| targets.contains(id)) else { continue };
            let unlinked: Vec<_> = later[..last_target].iter().filter(|id| !linked.contains(id)).collect();
            if targets.len() > 1 && !unlinked.is_empty() {
                let problem = format!(
                    "no link says which of its paths {} is on. Link each path's steps with `next_step_id`.",
                    list(unlinked)
                );
                self.warn(chooser, &problem);
            }
        }
    }
}
