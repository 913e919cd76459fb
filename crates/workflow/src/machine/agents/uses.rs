//! One call that a model asked for: checked, perhaps approved, made once, and its result put in its place.

use serde_json::{Value, json};
use synapse_base::conversation::{Message, ToolUse};
use synapse_base::json::{self, Object};
use synapse_base::limits::{TOOL_RESULT_CHARS, USUAL_PASSAGES};
use synapse_base::words::{list, prefix, quote, shorten, suggest};

use super::briefing::Builtin;
use super::{RESULT, message_key};
use crate::format::policy::Rule;
use crate::machine::thread::{Activity, Role, ThreadId};
use crate::machine::turn::{StepResult, Turn};
use crate::machine::{Call, Record, SearchCall, ToolCall};

const CALL_SECONDS: u32 = 60;
const REASON_CHARS: usize = 2_000;

impl Turn<'_, '_> {
    pub(in crate::machine) fn use_tool(&mut self, id: ThreadId) -> StepResult {
        let (talk, call) = (self.run.parent_of(id), self.tool_use(id));
        let arguments = match self.check_not_surplus(id, &call).and_then(|()| self.checked_arguments(talk, &call)) {
            Ok(arguments) => arguments,
            Err(mistake) => {
                self.end_use(id, Err(mistake));
                return Ok(());
            }
        };
        if let Some(builtin) = self.builtins(talk).into_iter().find(|builtin| builtin.name() == call.name) {
            if let Err(mistake) = self.use_builtin(id, builtin, &arguments) {
                self.end_use(id, Err(mistake));
            }
            return Ok(());
        }
        let (rule, category) = self.rule_for(talk, &call.name);
        let confirm = (rule == Rule::Confirm).then_some(category);
        if confirm.is_some() && self.context.roster.tools[&call.name].has_dry_run() && !self.use_mut(id).is_rehearsed {
            self.use_mut(id).is_rehearsed = true;
            self.call(id, Call::DryRun(ToolCall::new(&call.name, arguments, CALL_SECONDS)));
            return Ok(());
        }
        self.call_tool(id, &call.name, arguments, CALL_SECONDS, confirm)
    }

    /// A step has one result, so of the calls in a reply that would end it only the first is made.
    fn check_not_surplus(&self, id: ThreadId, call: &ToolUse) -> Result<(), String> {
        let finishing = self.orders(self.run.parent_of(id)).map_or(&[][..], |orders| &orders.finish_tools);
        let finishes = |call: &Value| finishing.iter().any(|name| call["name"] == **name);
        if finishing.contains(&call.name) && self.calls_up_to(id).iter().filter(|call| finishes(call)).count() > 1 {
            return Err("Only one such call is made for a reply, so this one was not.".into());
        }
        Ok(())
    }

    /// Before anyone is asked to approve them.
    fn checked_arguments(&self, talk: ThreadId, call: &ToolUse) -> Result<Object, String> {
        let tools = self.tools_of(talk);
        let builtins = self.builtins(talk).into_iter().map(|builtin| builtin.name());
        let known: Vec<_> = tools.iter().copied().chain(builtins).collect();
        if !known.contains(&call.name.as_str()) {
            let (name, hint) = (quote(&call.name), suggest(&call.name, known.iter().copied()));
            let offered = if known.is_empty() { "none".into() } else { list(&known) };
            return Err(format!("You may not call {name}, so nothing was done.{hint} Your tools: {offered}."));
        }
        let arguments = call.arguments.as_object().ok_or("The arguments must be one JSON object. Nothing was done.")?;
        if tools.contains(&call.name.as_str()) {
            self.context.roster.tools[&call.name].check(arguments)?;
            self.check_is_filled_in(arguments)?;
        }
        Ok(arguments.clone())
    }

    fn use_builtin(&mut self, id: ThreadId, builtin: Builtin, arguments: &Object) -> Result<(), String> {
        let text = |name: &str| {
            let given = arguments.get(name).map(json::plain).filter(|text| !text.trim().is_empty());
            given.ok_or_else(|| format!("`{name}` is missing, so nothing was done."))
        };
        match builtin {
            Builtin::LoadSkill => self.load_skill(id, &text("name")?),
            Builtin::SearchKnowledge => {
                let (bases, filters) =
                    (self.member(self.run.parent_of(id)).agent.knowledge.clone(), arguments.get("filters").cloned());
                self.search(
                    id,
                    SearchCall {
                        bases,
                        query: text("query")?,
                        filters: filters.unwrap_or_default(),
                        most: USUAL_PASSAGES,
                    },
                );
                Ok(())
            }
            Builtin::Delegate => self.delegate(id, &text("agent_id")?, text("task")?),
            Builtin::Assign => self.assign(id, &text("member")?, text("task")?),
            Builtin::Wait => {
                self.await_tasks(id, None);
                Ok(())
            }
        }
    }

    fn load_skill(&mut self, id: ThreadId, name: &str) -> Result<(), String> {
        let own = &self.member(self.run.parent_of(id)).agent.skills;
        let skill = self.context.roster.skills.get(name).filter(|skill| own.contains(&skill.name));
        let body = &skill.ok_or_else(|| format!("You have no skill {}. Yours are {}.", quote(name), list(own)))?.body;
        self.run.slots.check_room(body.len(), 0)?;
        // A skill is the workspace's own instructions, so it is not marked as data.
        self.answer_call(id, Message::answering(&self.tool_use(id), body.clone()), Ok(body.as_str().into()));
        Ok(())
    }

    /// After a rehearsal that went well, the thread is ready to ask.
    pub(in crate::machine) fn take_search_or_rehearsal(&mut self, id: ThreadId, result: Result<Value, String>) {
        if result.is_err() || !self.use_mut(id).is_rehearsed {
            let passages = result.and_then(|found| self.passages_for_agent(found));
            self.end_use(id, passages);
        }
    }

    pub(in crate::machine) fn take_decision(&mut self, id: ThreadId, decision: &Object, by: String) {
        self.use_mut(id).decided_by = Some(by.clone());
        self.run.thread_mut(id).write.held = None;
        if decision["approve"] != true {
            let talk = self.run.parent_of(id);
            let reason = decision.get("reason").and_then(Value::as_str).filter(|reason| !reason.is_empty());
            let reason = reason.map(|reason| format!(" Their reason: {}", shorten(reason, REASON_CHARS)));
            let refusal = format!("A person refused this call, so it was not made.{}", reason.unwrap_or_default());
            let message = Message::answering(&self.tool_use(id), json!({"error": refusal}).to_string());
            self.answer_call(id, message, Err(refusal));
            // A tool step has no other work, so its model is not asked to try again.
            if self.talk(talk).agent.is_none() {
                let owner = self.run.parent_of(talk);
                for below in self.run.family(talk) {
                    self.reap(owner, below);
                }
                self.run.thread_mut(owner).activity = Activity::Ready;
                let finished = self.finish_refused(owner, decision, by);
                self.fail_on(owner, finished);
            }
        }
    }

    /// A failure is a result like any other: the model decides what follows.
    pub(in crate::machine) fn end_use(&mut self, id: ThreadId, outcome: Result<Value, String>) {
        let (talk, call) = (self.run.parent_of(id), self.tool_use(id));
        let finishes = self.orders(talk).is_some_and(|orders| orders.finish_tools.contains(&call.name));
        if let Some(result) = outcome.as_ref().ok().filter(|_| finishes && self.run.slots.get(talk, RESULT).is_none()) {
            let result = if json::deeper_than(result, synapse_base::limits::JSON_DEPTH) {
                result.to_string().into()
            } else {
                result.clone()
            };
            self.run.slots.put(talk, RESULT, result);
        }
        let message = match &outcome {
            Ok(result) => Message::untrusted(&call, Ok(&self.as_much_as_fits(result))),
            Err(why) => Message::untrusted(&call, Err(why)),
        };
        self.answer_call(id, message, outcome);
    }

    pub(super) fn as_much_as_fits(&self, result: &Value) -> Value {
        let text = json::plain(result);
        let start = prefix(&text, TOOL_RESULT_CHARS);
        let start = if self.run.slots.check_room(start.len(), 0).is_ok() { start } else { prefix(start, 200) };
        if start.len() == text.len() && !json::deeper_than(result, synapse_base::limits::JSON_DEPTH) {
            return result.clone();
        }
        json!({"cut": format!("Only the first {} of {} bytes are shown.", start.len(), text.len()), "start": start})
    }

    pub(super) fn answer_call(&mut self, id: ThreadId, message: Message, outcome: Result<Value, String>) {
        let (talk, used) = (self.run.parent_of(id), self.use_mut(id).clone());
        let record = Record { error: outcome.clone().err(), answered_by: used.decided_by, ..self.begin_record(id) };
        self.outcome.records.push(record.with_output(outcome.ok()));
        self.run.slots.put(talk, message_key(used.message + 1 + used.index), json!(message));
        self.reap(talk, id);
        if self.uses_of(talk).is_empty() {
            self.run.thread_mut(talk).activity = Activity::Ready;
        }
    }

    pub(super) fn uses_of(&self, talk: ThreadId) -> Vec<ThreadId> {
        let threads = self.run.control.threads.iter();
        threads
            .filter(|(_, thread)| thread.parent == Some(talk) && matches!(thread.role, Role::Use(_)))
            .map(|(id, _)| *id)
            .collect()
    }
}
