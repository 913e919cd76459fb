//! What comes back from a model, a tool, a search or Python.

use std::collections::BTreeSet;

use serde_json::Value;
use synapse_base::words::{list, quote, shorten};

use super::routing::Way;
use super::steps::Finish;
use super::thread::{Activity, Role, ThreadId, Waiting};
use super::turn::{StepResult, Turn};
use super::{Output, Returned, Ticket, Usage};
use crate::format::form::{self, Field};
use crate::format::{Action, Evaluator};
use crate::text::{extract_json, text_of};

impl Turn<'_, '_> {
    /// With `may_have_happened`, an error does not prove that a tool's call had no effect.
    pub(super) fn take_returned(&mut self, ticket: Ticket, returned: Returned, may_have_happened: bool) {
        let Returned { result, usage, elapsed_ms } = returned;
        let result = result.map(|output| match output {
            Output::Text(text) => text.into(),
            Output::Reply(reply) => serde_json::json!(reply),
            Output::Code(value) | Output::Tool(value) => value,
            Output::Found(found) => serde_json::json!(found),
            Output::Ingested(ingested) => serde_json::json!(ingested),
        });
        let Some(id) = self.holder_of(Waiting::Call(ticket)) else { return };
        let thread = self.run.thread_mut(id);
        thread.activity = Activity::Ready;
        thread.busy_ms += elapsed_ms;
        let taken = if thread.unconfirmed.is_some() {
            self.take_tool_result(id, result, may_have_happened)
        } else if matches!(thread.role, Role::Use(_)) {
            self.take_search_or_rehearsal(id, result);
            Ok(())
        } else if thread.is_an_agents() {
            self.count_usage(id, usage);
            let reply = result.and_then(|reply| serde_json::from_value(reply).map_err(|why| why.to_string()));
            reply.and_then(|reply| self.take_agents_reply(id, reply, None))
        } else if self.step(id).uses_model() {
            self.count_usage(id, usage);
            result.and_then(|reply| self.take_model_reply(id, &text_of(&reply), None))
        } else if matches!(self.step(id).action, Action::Retrieve(_)) {
            result.and_then(|found| self.finish_retrieve(id, found))
        } else {
            result.and_then(|result| {
                let is_kept = !result.is_null() || self.plan(id).writes_a_cursor(self.step(id));
                self.finish(id, Finish { output: is_kept.then_some(result), ..Finish::default() })
            })
        };
        self.fail_on(id, taken);
    }

    pub(super) fn take_barred(&mut self, ticket: Ticket, why: String) {
        let Some(id) = self.holder_of(Waiting::Call(ticket)) else { return };
        self.run.thread_mut(id).activity = Activity::Ready;
        self.halt(id, why);
    }

    /// A cancel leaves no trace of which thread had called, so this counts for the run as a whole.
    pub(super) fn take_spent(&mut self, usage: Usage) {
        self.run.control.usage += usage;
        if let Role::Workflow(scope) = &mut self.run.thread_mut(super::ROOT).role {
            scope.usd += usage.usd;
            scope.credits += usage.credits;
        }
    }

    /// For the run, the step and the call, and towards every cost limit above it.
    fn count_usage(&mut self, id: ThreadId, usage: Usage) {
        self.run.control.usage += usage;
        for payer in BTreeSet::from([id, self.run.step_owner(id)]) {
            *self.attempt(payer).usage.get_or_insert_default() += usage;
        }
        for above in self.run.ancestry(id).collect::<Vec<_>>() {
            match &mut self.run.thread_mut(above).role {
                Role::Workflow(scope) => {
                    scope.usd += usage.usd;
                    scope.credits += usage.credits;
                }
                Role::Talk(talk) => talk.usd += usage.usd,
                Role::Lane(_) | Role::Use(_) => {}
            }
        }
    }

    /// An unusable reply is asked for once more, with the reason.
    pub(super) fn take_model_reply(&mut self, id: ThreadId, reply: &str, answered_by: Option<String>) -> StepResult {
        let action = &self.step(id).action;
        let read = match action {
            Action::Evaluator(evaluator) => {
                read_route(evaluator, reply).map(|(label, reasoning)| self.take_route(id, evaluator, label, reasoning))
            }
            Action::Llm { output_fields, .. } if !output_fields.is_empty() => {
                read_fields(output_fields, reply).map(Finish::with)
            }
            _ if reply.trim().is_empty() => Err("it was empty".into()),
            _ => Ok(Finish::with(reply)),
        };
        let finish = match (read, action) {
            (Ok(finish), _) => finish,
            (Err(problem), _) if self.attempt(id).correction.is_none() => {
                self.attempt(id).correction = Some(format!("The reason: {problem}. Reply again."));
                return Ok(());
            }
            (Err(problem), Action::Evaluator(evaluator @ Evaluator { fallback: Some(label), .. })) => Finish {
                warning: Some(format!("The reply was unusable twice ({problem}), so `fallback_route` was taken.")),
                ..self.take_route(id, evaluator, label, String::new())
            },
            (Err(problem), _) => {
                return Err(format!("The model's reply was unusable twice: {problem}. It was {}.", quote(reply)));
            }
        };
        self.finish(id, Finish { answered_by, ..finish })
    }

    fn take_route(&mut self, id: ThreadId, evaluator: &Evaluator, label: &str, reasoning: String) -> Finish {
        self.remember_verdict(id, label, &reasoning);
        self.note_decision(id, "_routing_decision_", label.to_owned());
        self.note_decision(id, "_routing_reasoning_", reasoning.clone());
        let reasoning = (!reasoning.is_empty()).then(|| shorten(&reasoning, 2_000));
        Finish { way: Way::to_or_stop(&evaluator.routes[label]), reasoning, ..Finish::with(label) }
    }
}

/// Reads `{"route": …}`, `{"tool": "route_…"}` or the bare label. A label somewhere in a sentence is not a choice.
fn read_route<'e>(evaluator: &'e Evaluator, reply: &str) -> Result<(&'e String, String), String> {
    let found = extract_json(reply).unwrap_or_default();
    let named = ["route", "label", "tool"].into_iter().map(|key| &found[key]).find(|name| !name.is_null());
    let named = named.map_or(reply.into(), text_of);
    let bare = named.trim_matches(|c: char| c.is_whitespace() || "\"'`*.".contains(c));
    let spellings = [Some(named.trim()), Some(bare), bare.strip_prefix("route_")];
    let label = spellings.into_iter().flatten().find_map(|typed| form::pick(evaluator.routes.keys(), typed));
    let label = label.ok_or_else(|| format!("it must name exactly one of {}", list(evaluator.routes.keys())))?;
    let reasoning = found["reasoning"].as_str().or(found["arguments"]["reasoning"].as_str());
    Ok((label, reasoning.unwrap_or_default().to_owned()))
}

pub(super) fn read_fields(fields: &[Field], reply: &str) -> Result<Value, String> {
    match extract_json(reply) {
        Some(Value::Object(given)) => form::fill(fields, &given).map(Value::Object),
        _ => Err("it must be one JSON object".into()),
    }
}
