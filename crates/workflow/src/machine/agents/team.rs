//! The tasks that a delegate hands to its members, and their reports.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::conversation::Message;
use synapse_base::limits::DELEGATION_NESTING;
use synapse_base::words::{list, quote};

use crate::format::agent::{Kind, Team};
use crate::machine::thread::{Activity, Children, Role, ThreadId};
use crate::machine::turn::{StepResult, Turn};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Task {
    member: String,
    progress: Progress,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Queued,
    Working(ThreadId),
    Reported,
    /// The lead has been given the report.
    Heard,
}

impl Task {
    fn is_open(&self) -> bool {
        matches!(self.progress, Progress::Queued | Progress::Working(_))
    }
}

/// The lead's value that holds the task's text, and later its report.
fn task_key(number: usize) -> String {
    format!("_/task/{number}")
}

impl Turn<'_, '_> {
    fn team_of(&self, lead: ThreadId) -> Team {
        match self.member(lead).agent.kind {
            Kind::Delegate { team, .. } => team,
            _ => Team::default(),
        }
    }

    /// Hands out a task, and returns at once.
    pub(super) fn assign(&mut self, id: ThreadId, member: &str, task: String) -> Result<(), String> {
        let number = self.queue_task(self.run.parent_of(id), member, task)?;
        let receipt =
            json!({"task": number + 1, "status": "assigned", "next": "Assign the other tasks, then call wait."});
        self.answer_call(id, Message::answering(&self.tool_use(id), receipt.to_string()), Ok(receipt));
        Ok(())
    }

    /// Hands out a task, and returns its result.
    pub(super) fn delegate(&mut self, id: ThreadId, member: &str, task: String) -> Result<(), String> {
        let number = self.queue_task(self.run.parent_of(id), member, task)?;
        self.await_tasks(id, Some(number));
        Ok(())
    }

    pub(super) fn await_tasks(&mut self, id: ThreadId, only: Option<usize>) {
        self.use_mut(id).task = only;
        self.become_parent(id, Children::Tasks, true);
    }

    fn queue_task(&mut self, lead: ThreadId, named: &str, task: String) -> Result<usize, String> {
        let (team, members) = (self.team_of(lead), &self.member(lead).delegates);
        let name_of = |id: &String| &self.context.roster.agents[id].agent.name;
        let exact = members.iter().find(|id| *id == named || name_of(id) == named);
        let member = exact.or_else(|| members.iter().find(|id| name_of(id).to_lowercase() == named.to_lowercase()));
        let member = member.ok_or_else(|| {
            format!("{} is not a member. They are {}.", quote(named), list(members.iter().map(name_of)))
        })?;
        let number = self.talk(lead).tasks.len();
        if number >= team.task_budget as usize {
            return Err(format!("The `task_budget` of {number} is used up. Finish with what you have."));
        }
        if let Some(overspent) = self.overspent(lead).or_else(|| self.overspent_above(lead)) {
            return Err(format!("{overspent} Finish with what you have."));
        }
        if self.run.chain(lead).filter(|above| matches!(self.run.thread(*above).role, Role::Talk(_))).count()
            > DELEGATION_NESTING
        {
            return Err(format!("Tasks are handed down at most {DELEGATION_NESTING} times. Do this one yourself."));
        }
        self.check_room_for_threads(1)?;
        self.run.slots.check_room(2 * task.len(), 0)?;
        self.run.slots.put(lead, task_key(number), task);
        self.talk_mut(lead).tasks.push(Task { member: member.clone(), progress: Progress::Queued });
        self.start_queued(lead);
        Ok(number)
    }

    fn start_queued(&mut self, lead: ThreadId) {
        let tasks = &self.talk(lead).tasks;
        let working = tasks.iter().filter(|task| matches!(task.progress, Progress::Working(_))).count();
        let next = tasks.iter().position(|task| task.progress == Progress::Queued);
        let Some(number) = next.filter(|_| working < self.team_of(lead).at_once as usize) else { return };
        let text = self.run.slots.get(lead, &task_key(number)).and_then(Value::as_str).unwrap_or_default().to_owned();
        let talk = self.spawn_talk(lead, Some(tasks[number].member.clone()), text);
        self.talk_mut(lead).tasks[number].progress = Progress::Working(talk);
    }

    fn overspent(&self, lead: ThreadId) -> Option<String> {
        let limit = self.team_of(lead).spend_limit_usd.filter(|limit| self.talk(lead).usd > *limit)?;
        Some(format!("The team is past its `spend_limit_usd` of ${limit}."))
    }

    /// Why a member must stop. Its lead may still sum up.
    pub(in crate::machine) fn overspent_above(&self, id: ThreadId) -> Option<String> {
        let leads = self.run.ancestry(id).skip(1).filter(|above| matches!(self.run.thread(*above).role, Role::Talk(_)));
        leads.filter_map(|lead| self.overspent(lead)).next()
    }

    /// A member's work is over.
    pub(super) fn report(&mut self, id: ThreadId, outcome: Result<Value, String>) {
        let lead = self.run.parent_of(id);
        let number = self.talk(lead).tasks.iter().position(|task| task.progress == Progress::Working(id));
        let number = number.expect("a member works on a task");
        let mut report = json!({"task": number + 1, "member": self.speaker(id)});
        match outcome {
            Ok(result) => report["result"] = self.as_much_as_fits(&result),
            Err(why) => report["error"] = why.into(),
        }
        self.reap(lead, id);
        self.run.slots.put(lead, task_key(number), report);
        self.talk_mut(lead).tasks[number].progress = Progress::Reported;
        self.start_queued(lead);
        for waiter in self.uses_of(lead).into_iter().chain([lead]) {
            if matches!(self.run.thread(waiter).activity, Activity::Parent { children: Children::Tasks, .. }) {
                self.run.wake(waiter);
            }
        }
    }

    pub(super) fn has_tasks_open(&self, lead: ThreadId) -> bool {
        self.talk(lead).tasks.iter().any(Task::is_open)
    }

    pub(super) fn has_tasks_unheard(&self, lead: ThreadId) -> bool {
        self.talk(lead).tasks.iter().any(|task| task.progress != Progress::Heard)
    }

    /// For a call that waits, and for a lead that tried to finish before it had heard every report.
    pub(in crate::machine) fn look_at_tasks(&mut self, id: ThreadId) -> StepResult {
        let (lead, only) = match &self.run.thread(id).role {
            Role::Use(used) => (self.run.parent_of(id), used.task),
            _ => (id, None),
        };
        let tasks = &self.talk(lead).tasks;
        let awaited = || (0..tasks.len()).filter(|number| only.is_none_or(|only| only == *number));
        if awaited().any(|number| tasks[number].is_open()) {
            self.become_parent(id, Children::Tasks, false);
            return Ok(());
        }
        let unheard: Vec<_> = awaited().filter(|number| tasks[*number].progress == Progress::Reported).collect();
        let reports: Vec<_> =
            unheard.iter().filter_map(|number| self.run.slots.get(lead, &task_key(*number)).cloned()).collect();
        let reports = if only.is_some() { reports.into_iter().next().into() } else { Value::from(reports) };
        if id == lead {
            let reports = json!({"untrusted": true, "result": reports});
            self.append(id, &Message::User(format!("Your members have reported. Go on, or reply again.\n{reports}")))?;
            self.run.thread_mut(id).activity = Activity::Ready;
        } else {
            self.answer_call(id, Message::untrusted(&self.tool_use(id), Ok(&reports)), Ok(reports));
        }
        for number in unheard {
            self.talk_mut(lead).tasks[number].progress = Progress::Heard;
            self.run.slots.put(lead, task_key(number), Value::Null);
        }
        Ok(())
    }
}
