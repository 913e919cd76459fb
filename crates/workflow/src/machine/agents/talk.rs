//! The loop: call the model, act on its reply, and end with a result.

use serde_json::Value;
use synapse_base::conversation::{Message, Reply};
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::{quote, shorten};

use super::{RESULT, Talk, Use, caller, message_key};
use crate::CALLER_MODEL;
use crate::format::agent::Kind;
use crate::format::{AgentStep, Step};
use crate::machine::replies::read_fields;
use crate::machine::steps::Finish;
use crate::machine::thread::{Activity, Children, Role, Thread, ThreadId};
use crate::machine::turn::{StepResult, Turn};
use crate::machine::{Call, Question, QuestionKind, ROOT, Record};

const USUAL_TURNS: u32 = 30;
/// For a member, and for a model that only writes a tool's arguments.
const SMALL_JOB_TURNS: u32 = 15;
const CALLS_A_REPLY: usize = 100;

impl<'c> Turn<'_, 'c> {
    pub(in crate::machine) fn start_agent(&mut self, id: ThreadId, step: &Step, orders: &AgentStep) -> StepResult {
        if let Some(agent) = &orders.agent {
            let member =
                self.context.roster.agents.get(agent).ok_or_else(|| format!("There is no agent {}.", quote(agent)))?;
            if let Kind::Orchestrator { workflow_id } = &member.agent.kind {
                return self.start_child(id, step, workflow_id, orders.prompt.as_ref(), Default::default());
            }
        }
        let task = if self.plan(id).is_chat { self.task_of(id, None)? } else { self.prompt_for(id, step)? };
        self.check_room_for_threads(1)?;
        self.run.slots.check_room(task.len(), 0)?;
        let talk = self.spawn_talk(id, orders.agent.clone(), task);
        self.become_parent(id, Children::Talk(talk), false);
        Ok(())
    }

    pub(super) fn spawn_talk(&mut self, parent: ThreadId, agent: Option<String>, task: String) -> ThreadId {
        let talk = self.spawn_below(
            parent,
            Role::Talk(Talk { agent, began_at: self.context.now, messages: 1, ..Talk::default() }),
        );
        self.run.slots.put(talk, message_key(0), serde_json::json!(Message::User(task)));
        talk
    }

    fn spawn_below(&mut self, parent: ThreadId, role: Role) -> ThreadId {
        let Thread { step, busy_ms, .. } = self.run.thread(parent);
        self.spawn(Thread::new(Some(parent), role, step, *busy_ms))
    }

    pub(in crate::machine) fn take_agents_turn(&mut self, id: ThreadId) -> StepResult {
        let (agent, orders) = (&self.member(id).agent, self.orders(id));
        if let (Kind::Orchestrator { workflow_id }, None) = (&agent.kind, self.overspent_above(id)) {
            let Some(Message::User(task)) = self.messages(id).next().transpose()? else {
                return Err("The agent's saved conversation does not start with its task.".into());
            };
            return self.start_workflow(id, workflow_id, &task, Object::new());
        }
        let usual = if orders.is_some_and(|orders| orders.agent.is_some()) { USUAL_TURNS } else { SMALL_JOB_TURNS };
        let most = orders.and_then(|orders| orders.max_turns).or(agent.max_turns).unwrap_or(usual);
        let spent = format!("{} used its `max_turns` of {most} without finishing.", quote(self.speaker(id)));
        let stop = (self.talk(id).turns >= most).then_some(spent).or_else(|| self.overspent_above(id));
        match (self.run.slots.get(id, RESULT).cloned(), stop) {
            // Nobody is left halfway through a call.
            (Some(_), _) | (_, Some(_)) if self.has_tasks_open(id) => self.become_parent(id, Children::Tasks, false),
            (Some(result), _) => self.conclude(id, result),
            (_, Some(why)) if orders.is_none() => self.report(id, Err(why)),
            (_, Some(why)) => self.give_up(id, format!("{why} Raise that; retry_run gives it as many again.")),
            (None, None) => return self.call_agents_model(id),
        }
        Ok(())
    }

    fn call_agents_model(&mut self, id: ThreadId) -> StepResult {
        let (step, conversation) = (self.step(id), self.conversation(id)?);
        let chosen = self.orders(id).and(step.model.as_deref()).or(self.member(id).agent.model.as_deref());
        let model = chosen.unwrap_or(self.context.default_model).to_owned();
        self.attempt(id).model = Some(model.clone());
        if model.eq_ignore_ascii_case(CALLER_MODEL) {
            return self.ask(id, Question::new(QuestionKind::Model, &step.id, caller::prompt(&conversation)));
        }
        let is_chat = self.plan(id).is_chat && self.run.parent_of(id) == ROOT;
        self.call(
            id,
            Call::Agent { model, conversation: conversation.into(), timeout_seconds: step.timeout_seconds, is_chat },
        );
        Ok(())
    }

    pub(in crate::machine) fn take_agents_reply(
        &mut self,
        id: ThreadId,
        reply: Reply,
        answered_by: Option<String>,
    ) -> StepResult {
        let reply = self.made_storable(id, reply)?;
        let (calls, is_blank) = (reply.calls.len() as u32, reply.text.trim().is_empty());
        let (text, saw_less) = (reply.text.clone(), reply.saw_less);
        let position = if calls > 0 || !is_blank { self.append(id, &Message::Assistant(reply))? } else { 0 };
        let is_final = calls == 0 && !self.has_tasks_unheard(id);
        let result = is_final.then(|| self.read_final(id, &text));
        match &result {
            Some(Err(problem)) => {
                self.append(id, &Message::User(format!("Your reply could not be used: {problem}. Reply again.")))?;
                if std::mem::replace(&mut self.talk_mut(id).was_corrected, true) {
                    return Err(format!("The model's reply was unusable twice: {problem}. It was {}.", quote(&text)));
                }
            }
            _ => self.talk_mut(id).was_corrected = false,
        }
        self.talk_mut(id).turns += 1;
        let warning = saw_less.then(|| "Earlier turns or long tool results were left out to fit the model.".into());
        let record = Record { warning, answered_by, ..self.begin_record(id) };
        self.outcome.records.push(record.with_output((!is_blank && !is_final).then(|| text.into())));
        match result {
            Some(Ok(result)) => self.conclude(id, result),
            Some(Err(_)) => {}
            None if calls == 0 => self.become_parent(id, Children::Tasks, true),
            None => {
                self.talk_mut(id).messages += calls;
                for index in 0..calls {
                    self.spawn_below(id, Role::Use(Use { message: position, index, ..Use::default() }));
                }
                self.become_parent(id, Children::Uses, false);
            }
        }
        Ok(())
    }

    /// Every call gets an id, and none keeps arguments so deep that the run could not be read back.
    fn made_storable(&self, id: ThreadId, mut reply: Reply) -> StepResult<Reply> {
        if reply.calls.len() > CALLS_A_REPLY {
            return Err(format!(
                "The model asked for {} calls at once; the limit is {CALLS_A_REPLY}.",
                reply.calls.len()
            ));
        }
        self.check_room_for_threads(reply.calls.len())?;
        for (position, call) in (self.talk(id).messages..).zip(&mut reply.calls) {
            if call.id.is_empty() {
                call.id = format!("call{position:05}");
            }
            if json::deeper_than(&call.arguments, JSON_DEPTH) {
                (call.arguments, reply.verbatim) = (shorten(&call.arguments.to_string(), 200).into(), None);
            }
        }
        Ok(reply)
    }

    /// The result that a reply without calls stands for.
    fn read_final(&self, id: ThreadId, text: &str) -> Result<Value, String> {
        match self.orders(id) {
            Some(AgentStep { agent: None, finish_tools, .. }) => {
                Err(format!("it must call {}", quote(&finish_tools[0])))
            }
            Some(AgentStep { finish_fallback: Some(fallback), finish_tools, .. }) if !finish_tools.is_empty() => {
                Ok(fallback.clone())
            }
            Some(orders) if !orders.output_fields.is_empty() => read_fields(&orders.output_fields, text),
            _ if text.trim().is_empty() => Err("it was empty".into()),
            _ => Ok(text.into()),
        }
    }

    fn conclude(&mut self, id: ThreadId, result: Value) {
        if self.orders(id).is_none() {
            return self.report(id, Ok(result));
        }
        self.run.slots.put(id, RESULT, result);
        self.run.thread_mut(id).activity = Activity::Done;
        self.run.wake(self.run.parent_of(id));
    }

    pub(in crate::machine) fn finish_agent(&mut self, id: ThreadId, talk: ThreadId) -> StepResult {
        self.finish(id, Finish::with(self.run.slots.get(talk, RESULT).cloned()))?;
        self.reap(id, talk);
        Ok(())
    }

    /// The workflow of a member that is an orchestrator has ended.
    pub(in crate::machine) fn hand_on_result(&mut self, id: ThreadId, child: ThreadId) -> StepResult {
        let result = self.run.result_of(child, self.context.programs).map_or(Value::Null, |result| result.into_owned());
        self.reap(id, child);
        self.conclude(id, result);
        Ok(())
    }
}
