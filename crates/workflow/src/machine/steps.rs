//! Starting a step, and finishing it with a result.

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::limits::{JSON_DEPTH, MIB, OPEN_QUESTIONS_BYTES};
use synapse_base::words::{list, quote, shorten};

use super::routing::Way;
use super::thread::{Thread, ThreadId, Waiting};
use super::turn::{StepResult, Turn};
use super::{Call, Effect, Question, QuestionKind, Record};
use crate::State;
use crate::format::state_schema::{Entry, Type};
use crate::format::{Action, Human, MergeStrategy, Step};
use crate::template::Missing;
use crate::text::{extract_json, text_of};

/// How a step ended.
#[derive(Default)]
pub(super) struct Finish {
    pub(super) output: Option<Value>,
    pub(super) way: Way,
    pub(super) warning: Option<String>,
    pub(super) reasoning: Option<String>,
    pub(super) answered_by: Option<String>,
}

impl Finish {
    pub(super) fn with(output: impl Into<Value>) -> Self {
        Self { output: Some(output.into()), ..Self::default() }
    }
}

impl<'c> Turn<'_, 'c> {
    pub(super) fn execute(&mut self, id: ThreadId, step: &'c Step) -> StepResult {
        self.forget_earlier_answers(id, step);
        self.end_rewinds_before(id, step);
        let state = self.view(id);
        let finish = match &step.action {
            Action::Llm { .. } | Action::Evaluator(_) if step.uses_model() => return self.call_model(id, step),
            Action::Llm { .. } | Action::Evaluator(_) => Finish::default(),
            Action::Agent(agent_step) => return self.start_agent(id, step, agent_step),
            Action::Human(human) => return self.ask_person(id, step, human),
            Action::Transform { code } => return self.call_code(id, step, code),
            Action::Tool { name, arguments } => return self.start_tool_step(id, step, name, arguments.fill(&state)?),
            Action::Retrieve(retrieve) => return self.start_retrieve(id, retrieve),
            Action::Ingest(ingest) => return self.start_ingest(id, ingest),
            Action::Wait(wait) => return self.start_wait(id, wait),
            Action::Loop(looping) => return self.start_loop(id, looping),
            Action::Parallel(branches) => return self.start_parallel(id, branches),
            Action::Workflow { workflow_id, message, inputs } => {
                return self.start_child(id, step, workflow_id, message.as_ref(), inputs.fill(&state)?);
            }
            Action::IfElse { condition, if_true, if_false } => {
                let holds = condition.as_ref().map_or(Ok(false), |condition| condition.holds(&state));
                let holds = holds.map_err(|raised| format!("`if_condition` raised {raised}"))?;
                self.note_decision(id, "_if_decision_", holds.to_string());
                let target = if holds { if_true } else { if_false };
                Finish { way: target.clone().map_or(Way::Onward, Way::To), ..Finish::with(holds) }
            }
            Action::Switch { expression, cases, default } => {
                let value = expression.as_ref().map_or(Ok(Value::Null), |expression| expression.value(&state));
                let value = value.map_err(|raised| format!("`switch_expression` raised {raised}"))?;
                let text = text_of(&value);
                // Python spells a boolean `True`, and JSON `true`.
                let case = cases.get(&*text).or_else(|| cases.get(&value.as_bool()?.to_string()));
                let way = match (case, default) {
                    (Some(target), _) => Way::to_or_stop(target),
                    (None, Some(default)) => Way::To(default.clone()),
                    (None, None) if cases.is_empty() => Way::Onward,
                    (None, None) => {
                        let (text, cases) = (quote(&text), list(cases.keys()));
                        return Err(format!(
                            "{text} matches none of {cases}. Add the case, or `switch_default_step_id`."
                        ));
                    }
                };
                self.note_decision(id, "_switch_decision_", shorten(&text, 200));
                Finish { way, ..Finish::with(value) }
            }
            Action::Merge(strategy) => Finish::with(self.merge(id, step, *strategy)),
            Action::ExtractJson => {
                let inputs = self.inputs_of(id, step);
                let texts: Vec<_> = inputs.values().filter(|value| !value.is_null()).map(text_of).collect();
                let found = extract_json(&texts.join("\n\n"));
                let warning = found.is_none().then(|| format!("No JSON was found in {}.", list(&step.input_keys)));
                Finish { warning, ..Finish::with(found) }
            }
            Action::Print(template) => Finish::with(self.print(id, template)?),
            Action::End => Finish { way: Way::End, ..Finish::default() },
            Action::Unavailable => return Err(format!("This server cannot run {} steps.", step.type_name)),
        };
        self.finish(id, finish)
    }

    /// Writes the step's output, records it and moves on. On an error nothing was written.
    pub(super) fn finish(&mut self, id: ThreadId, finish: Finish) -> StepResult {
        let step = self.step(id);
        let Finish { mut output, way, mut warning, reasoning, answered_by } = finish;
        if let Some(key) = &step.output_key
            && let Some(value) = output.take()
        {
            let value = self.in_declared_type(id, key, value, &mut warning)?;
            self.write(id, step, key, &value)?;
            output = Some(value);
        } else if let Some(draft) = output.as_ref().filter(|_| step.is_keyless_draft) {
            self.remember_draft(id, step, draft)?;
        }
        let output_key = step.output_key.clone().filter(|_| output.is_some());
        let record =
            Record { output_key, warning, reasoning, answered_by, ..self.begin_record(id) }.with_output(output);
        self.bytes_written += record.output_cut_from_bytes.unwrap_or_default();
        self.outcome.records.push(record);
        self.leave(id, step, way);
        Ok(())
    }

    fn in_declared_type(
        &self,
        id: ThreadId,
        key: &str,
        value: Value,
        warning: &mut Option<String>,
    ) -> StepResult<Value> {
        let plan = self.plan(id);
        // A body step's key is a list only once its loop is over.
        let is_collected =
            |entry: &&Entry| entry.kind == Some(Type::List) && self.run.pass_of(id).is_some() && !value.is_array();
        let entry = plan.state_schema.get(key).filter(|entry| !value.is_null() && !is_collected(entry));
        let Some(entry) = entry else { return Ok(value) };
        match entry.accept(value.clone()) {
            Ok(value) => Ok(value),
            Err(misfit) if plan.strict_state_types => Err(format!("By `state_schema`, {} {misfit}.", quote(key))),
            Err(misfit) => {
                *warning = Some(format!("By `state_schema`, {} {misfit}; it was kept as it is.", quote(key)));
                Ok(value)
            }
        }
    }

    fn write(&mut self, id: ThreadId, step: &Step, key: &str, value: &Value) -> StepResult {
        if json::deeper_than(value, JSON_DEPTH) {
            return Err(format!("The result nests deeper than the limit of {JSON_DEPTH} levels."));
        }
        let shadowing = self.run.chain(id).find(|owner| self.run.slots.get(*owner, key).is_some());
        let owner = shadowing.unwrap_or_else(|| self.run.scope_id(id));
        let copies = if self.run.pass_of(id).is_some() { 2 } else { 1 };
        self.run.slots.check_room(copies * json::byte_size(value), self.run.slots.bytes_of(owner, key))?;
        self.run.slots.put(owner, key, value.clone());
        self.run.mark_fresh(id, key);
        self.collect_for_loop(id, step, value);
        if !matches!(step.action, Action::Human(_) | Action::Evaluator(_)) {
            self.run.scope_mut(id).last_key = Some(key.to_owned());
            for above in self.run.chain(id).collect::<Vec<_>>() {
                if let Thread { refusal: Some(refusal), ending: false, .. } = self.run.thread_mut(above) {
                    refusal.is_last_word = false;
                }
            }
        }
        Ok(())
    }

    /// Each branch keeps its own, so that what happens next door does not change what it reads.
    pub(super) fn keep_per_branch(&mut self, id: ThreadId, key: &str, value: &Value) {
        self.run.mark_fresh(id, key);
        for owner in self.run.chain(id).filter(|owner| self.run.pass_of(*owner).is_none()).collect::<Vec<_>>() {
            self.run.slots.put(owner, key, value.clone());
        }
    }

    pub(super) fn note_decision(&mut self, id: ThreadId, prefix: &str, decision: String) {
        let key = format!("{prefix}{}", self.run.thread(id).step);
        self.run.mark_fresh(id, &key);
        self.run.slots.put(self.run.scope_id(id), key, decision);
    }

    /// The values of the step's `input_keys` that are there, in order.
    pub(super) fn inputs_of(&self, id: ThreadId, step: &Step) -> Object {
        let state = self.view(id);
        let keys: indexmap::IndexSet<_> = step.input_keys.iter().collect();
        let mut inputs: Object =
            keys.into_iter().filter_map(|key| Some((key.clone(), state.get(key)?.clone()))).collect();
        if step.sees_keyless_draft {
            inputs.extend(self.keyless_draft(id));
        }
        inputs
    }

    fn merge(&self, id: ThreadId, step: &Step, strategy: MergeStrategy) -> Value {
        let labelled = self.inputs_of(id, step).into_iter().map(|(key, value)| {
            let writer = self.plan(id).steps().find(|step| step.output_key.as_ref() == Some(&key));
            (writer.map_or(key, |writer| format!("{} ({})", writer.name, writer.id)), value)
        });
        match strategy {
            MergeStrategy::List => labelled.map(|(source, data)| json!({"source": source, "data": data})).collect(),
            MergeStrategy::Dict => Value::Object(labelled.collect()),
            MergeStrategy::Concat => {
                let entries = labelled.map(|(label, value)| format!("[{label}]:\n{}", text_of(&value)));
                entries.collect::<Vec<_>>().join("\n\n").into()
            }
        }
    }

    fn call_model(&mut self, id: ThreadId, step: &'c Step) -> StepResult {
        let prompt = self.prompt_for(id, step)?;
        let model = self.model_of(step).to_owned();
        self.attempt(id).model = Some(model.clone());
        if self.uses_caller(step) {
            self.ask(id, Question::new(QuestionKind::Model, &step.id, prompt))?;
        } else {
            self.call(id, Call::Model { model, prompt, timeout_seconds: step.timeout_seconds });
        }
        Ok(())
    }

    fn call_code(&mut self, id: ThreadId, step: &Step, code: &str) -> StepResult {
        let view = self.view(id);
        let named = || step.reads.keys.iter().filter_map(|key| Some((key.as_str(), view.get(key)?))).collect();
        let entries = if step.reads.any_key { view.entries() } else { named() };
        let state = entries.into_iter().map(|(key, value)| (key.to_owned(), value.clone())).collect();
        self.call(id, Call::Code { code: code.into(), state });
        Ok(())
    }

    fn ask_person(&mut self, id: ThreadId, step: &Step, human: &Human) -> StepResult {
        let prompt = match &human.prompt {
            Some(template) => template.render(&self.view(id), Missing::AsWritten)?,
            None => step.name.clone(),
        };
        let kind = if human.approval { QuestionKind::Approval } else { QuestionKind::Form };
        let context = self.inputs_of(id, step);
        let deadline = human.deadline.map(|time| self.context.now.plus(time));
        self.ask(
            id,
            Question {
                fields: human.fields.clone(),
                context,
                deadline,
                editable: self.editable_keys(id, step, human),
                other_approver: human.other_approver,
                ..Question::new(kind, &step.id, prompt)
            },
        )
    }

    pub(super) fn call(&mut self, id: ThreadId, call: Call) {
        let ticket = self.wait(id, Waiting::Call);
        self.outcome.effects.push(Effect::Call(ticket, call));
    }

    pub(super) fn ask(&mut self, id: ThreadId, question: Question) -> StepResult {
        let bytes = json::byte_size(&question);
        let asking = self.run.control.threads.values().filter(|thread| thread.waiting().is_some());
        let open: usize = asking.filter_map(|thread| Some(thread.attempt.as_ref()?.question_bytes)).sum();
        if open + bytes > OPEN_QUESTIONS_BYTES {
            let limit = OPEN_QUESTIONS_BYTES / MIB;
            return Err(format!("The run's open questions would pass the limit of {limit} MiB. Show less in each."));
        }
        self.attempt(id).question_bytes = bytes;
        self.bytes_written += bytes;
        let ticket = self.wait(id, Waiting::Question);
        if let Some(deadline) = question.deadline {
            self.set_timer(id, ticket, deadline);
        }
        self.outcome.effects.push(Effect::Ask(ticket, question));
        Ok(())
    }
}
