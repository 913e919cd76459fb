//! Loads a run that was saved as snapshot 1, and brings it up to date.
//!
//! Snapshot 1 has other names for some fields, and its waits do not say what they are for. It also lacks some of what
//! later runs note as they go.
//!
//! The jobs and the questions of such a run need no upgrade. Their types read them as they are, which is why
//! `ToolCall` has `is_repeat` and why a dry run is stored as `rehearsal`.

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::{Error, Value};

use super::context::Programs;
use super::protocol::Ticket;
use super::state::{
    Activity, CallPurpose, InlineSlot, Key, LoopProgress, Pass, PassKind, Position, QuestionPurpose, ROOT, Row, Run,
    Series, Slots, ThreadId, ThreadKind, TimerPurpose, Wait,
};
use crate::Program;
use crate::format::{Step, StepType};
use crate::keys::Decision;

/// Each entry has the path to an object within a thread, a field's name in snapshot 1, and its name now.
const RENAMED_FIELDS: &[(&str, &str, &str)] = &[
    ("", "role", "kind"),
    ("/kind", "talk", "agent"),
    ("/kind", "use", "tool_call"),
    ("/kind/workflow", "turns", "steps"),
    ("/kind/agent", "turns", "replies"),
    ("/kind/agent", "tasks", "assignments"),
    ("/kind/tool_call", "is_rehearsed", "had_dry_run"),
    ("/kind/tool_call", "task", "assignment"),
    ("/activity/parent/children", "talk", "agent"),
];

/// These are fields of the thread itself now.
const MOVED_FROM_THE_FRAME: [&str; 2] = ["last_key", "left_by_loops"];

#[derive(Deserialize)]
struct OldSnapshot {
    control: Value,
    slots: Vec<InlineSlot<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldWait {
    Call(Ticket),
    Question(Ticket),
    Timer(Ticket),
}

pub(super) fn load_snapshot_1(snapshot: &str, rows: Vec<Row>, programs: &Programs) -> Result<Run, Error> {
    let OldSnapshot { mut control, slots } = serde_json::from_str(snapshot)?;
    let mut waits = Vec::new();
    for (id, thread) in control.get_mut("threads").and_then(Value::as_object_mut).into_iter().flatten() {
        rename_fields(thread);
        if let Some(wait) = take_wait(thread)? {
            waits.push((id.parse::<ThreadId>().map_err(Error::custom)?, wait));
        }
    }
    // A lane's `barrier` is a pair in snapshot 1. serde reads a struct from such a list too.
    let mut run = Run { control: serde_json::from_str(&control.to_string())?, slots: Slots::load(slots, rows)? };
    for (id, old) in waits {
        let wait = with_purpose(&run, id, &old, programs);
        let wait = wait.ok_or_else(|| Error::custom(format!("thread {id} waits at a step that cannot wait")))?;
        run.thread_mut(id).activity = Activity::Waiting(wait);
    }
    // These are the digests of the calls that an error route left with an unknown outcome.
    for digest in synapse_base::json::items(&control["given_up"]).filter_map(Value::as_str) {
        run.note_unsure_write(digest);
    }
    upgrade_loops(&mut run, programs).ok_or_else(|| Error::custom("a loop does not fit its workflow"))?;
    note_refused_approvals(&mut run);
    mark_decisions_as_fresh(&mut run);
    Ok(run)
}

fn rename_fields(thread: &mut Value) {
    for (path, old_name, new_name) in RENAMED_FIELDS {
        if let Some(object) = thread.pointer_mut(path).and_then(Value::as_object_mut)
            && let Some(value) = object.remove(*old_name)
        {
            object.insert((*new_name).into(), value);
        }
    }
    for name in MOVED_FROM_THE_FRAME {
        if let Some(value) = thread.pointer_mut(&format!("/kind/workflow/{name}")).map(Value::take) {
            thread[name] = value;
        }
    }
    if let Some(children) = thread.pointer_mut("/activity/parent/children") {
        match children.as_str() {
            Some("uses") => *children = "tool_calls".into(),
            Some("tasks") => *children = "assignments".into(),
            _ => {}
        }
    }
}

/// Takes the wait out of a waiting thread. Its purpose can be worked out only when the whole run has been read.
fn take_wait(thread: &mut Value) -> Result<Option<OldWait>, Error> {
    let Some(wait) = thread.pointer("/activity/waiting") else { return Ok(None) };
    let wait = OldWait::deserialize(wait)?;
    thread["activity"] = "ready".into();
    Ok(Some(wait))
}

fn with_purpose(run: &Run, id: ThreadId, old: &OldWait, programs: &Programs) -> Option<Wait> {
    let thread = run.thread(id);
    let step = programs.get(&run.frame(id).workflow_id)?.steps.get(&thread.step)?;
    let has_sent_a_tool_call = thread.unconfirmed.is_some();
    Some(match *old {
        OldWait::Call(ticket) => {
            let purpose = match &thread.kind {
                ThreadKind::Agent(_) => CallPurpose::AgentModel,
                ThreadKind::ToolCall(_) if has_sent_a_tool_call => CallPurpose::AgentTool,
                ThreadKind::ToolCall(call) if call.had_dry_run => CallPurpose::AgentDryRun,
                ThreadKind::ToolCall(_) => CallPurpose::AgentSearch,
                ThreadKind::Workflow(_) | ThreadKind::Lane(_) => purpose_of_steps_call(step)?,
            };
            Wait::Call(ticket, purpose)
        }
        OldWait::Question(ticket) if has_sent_a_tool_call => Wait::Question(ticket, QuestionPurpose::UnknownOutcome),
        OldWait::Question(ticket) => {
            let purpose = match &thread.kind {
                ThreadKind::Agent(_) => QuestionPurpose::AgentModel,
                ThreadKind::ToolCall(_) => QuestionPurpose::HeldAgentCall,
                ThreadKind::Workflow(_) | ThreadKind::Lane(_) => purpose_of_steps_question(step)?,
            };
            Wait::Question(ticket, purpose)
        }
        OldWait::Timer(ticket) if step.step_type == StepType::Wait => Wait::Timer(ticket, TimerPurpose::WaitStep),
        OldWait::Timer(ticket) => Wait::Timer(ticket, TimerPurpose::Retry),
    })
}

#[expect(clippy::wildcard_enum_match_arm, reason = "snapshot 1 never gets a new type of step")]
fn purpose_of_steps_call(step: &Step) -> Option<CallPurpose> {
    match step.step_type {
        StepType::Llm => Some(CallPurpose::Llm),
        StepType::Evaluator => Some(CallPurpose::Evaluator),
        StepType::Transform => Some(CallPurpose::Code),
        StepType::Tool => Some(CallPurpose::Tool),
        StepType::Retrieve => Some(CallPurpose::Retrieve),
        StepType::Ingest => Some(CallPurpose::Ingest),
        _ => None,
    }
}

#[expect(clippy::wildcard_enum_match_arm, reason = "snapshot 1 never gets a new type of step")]
fn purpose_of_steps_question(step: &Step) -> Option<QuestionPurpose> {
    match step.step_type {
        StepType::Human => Some(QuestionPurpose::Human),
        StepType::Llm => Some(QuestionPurpose::Llm),
        StepType::Evaluator => Some(QuestionPurpose::Evaluator),
        _ => None,
    }
}

/// In snapshot 1 a loop's body does not know its pass, and owns the loop's results. Items are not counted.
fn upgrade_loops(run: &mut Run, programs: &Programs) -> Option<()> {
    for id in run.threads_where(|thread| thread.loop_progress().is_some()).collect::<Vec<_>>() {
        let program = programs.get(&run.frame(id).workflow_id)?;
        let mut progress = LoopProgress { gatherer: run.new_owner(), ..run.thread(id).loop_progress()? };
        let results = move_results(run, program, progress)?;
        let mut pass = Pass { number: progress.passes, results, ..Pass::default() };
        if let Some(items) = run.slots.get(progress.body, Key::LoopItems).and_then(Value::as_array) {
            pass.kind = PassKind::Item;
            let is_under_way = !run.thread(progress.body).is_done();
            let done = progress.passes - u32::from(is_under_way);
            progress.items_left = items.len() as u32 - done;
            let workflow = (run.frame_owner(id) != ROOT).then(|| program.name.clone());
            progress.tally = run.add_to_tally(&run.thread(id).step.clone(), workflow, progress.items_left);
            if let Some(position) = progress.tally {
                run.control.tallies[position].done += done;
            }
            run.control.item_executions += std::mem::take(&mut run.control.executions);
        }
        *run.loop_progress_mut(id) = progress;
        let ThreadKind::Lane(lane) = &mut run.thread_mut(progress.body).kind else { return None };
        lane.pass = Some(pass);
    }
    Some(())
}

/// Returns how many results the loop has.
fn move_results(run: &mut Run, program: &Program, progress: LoopProgress) -> Option<u32> {
    let mut count = 0;
    for result in run.slots.take_series(progress.body, Series::LoopResults) {
        let (step_id, pass, value) = <(String, u32, Value)>::deserialize(result).ok()?;
        let step = program.steps.get(&step_id)?;
        let key_number = program.number_of_key(step.output_key.as_ref()?)?;
        count += 1;
        run.gather(progress.gatherer, Position::Result(key_number, pass, count), pass, step, &value);
    }
    Some(count)
}

/// Snapshot 1 does not follow missed approvals, but a lane's barrier shows which one was refused.
fn note_refused_approvals(run: &mut Run) {
    for thread in run.control.threads.values_mut() {
        if let ThreadKind::Lane(lane) = &thread.kind
            && let Some(barrier) = &lane.barrier
            && let Some(refusal) = &thread.refusal
        {
            thread.missed_approvals.refused.insert(barrier.step.clone(), refusal.sentence.clone());
        }
    }
}

/// Snapshot 1 does not note which choices the current pass of a loop has made.
fn mark_decisions_as_fresh(run: &mut Run) {
    for id in run.control.threads.keys().copied().collect::<Vec<_>>() {
        let visited = run.thread(id).visits.keys();
        let keys: Vec<_> =
            visited.flat_map(|step_id| Decision::ALL.map(|decision| decision.key_for(step_id))).collect();
        for key in keys {
            if run.slots.has(run.frame_owner(id), Key::State(&key)) {
                run.mark_fresh(id, &key);
            }
        }
    }
}
