//! Turns a workflow's document into a program, and collects everything that is wrong with it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};
use synapse_base::files::File;
use synapse_base::json::{self, Object};
use synapse_base::limits::{LANE_STEPS, MIB, WORKFLOW_BYTES, WORKFLOW_STEPS};
use synapse_base::money::{Credits, Usd};
use synapse_base::words::{name_fault, quote};

use super::analysis::{blank_approvals, containers, flow};
use super::checks::{approvals, persistent_keys, shapes, structure, warnings};
use super::fields;
use super::findings::Findings;
use super::program::{Layout, Program};
use super::reader::Reader;
use super::state_schema::StateSchema;
use super::steps::Step;
use crate::ATTACHMENTS_INPUT;

const DEFAULT_MAX_STEPS_TAKEN: u32 = 100;

impl Program {
    /// Reads as much of `document` as it can and reports everything that is wrong with it.
    /// Only a program whose findings hold no fault and no blocker may be run.
    pub fn compile(document: &Object) -> (Self, Findings) {
        let mut findings = Findings::default();
        let mut reader = Reader::new("The workflow".into(), document, fields::WORKFLOW, &mut findings);
        reader.refuse_unknown_fields("a workflow", |_| true);
        if let Some(fault) = name_fault(reader.text("name").unwrap_or_default()) {
            reader.fault(format!("`name` {fault}."));
        }
        let listed_steps = steps_within_limits(&mut reader, document);
        let mut program = read_settings(&mut reader);
        program.state_schema = StateSchema::read(reader.object("state_schema"), &mut findings);
        program.steps = read_steps(listed_steps, &mut findings);
        program.form_fields = program.steps().flat_map(Step::form).map(|field| field.name.clone()).collect();
        program.files = document.values().flat_map(File::all_in).collect();
        link_and_check(&mut program, &mut findings);
        (program, findings)
    }

    /// The program that each turn of a chat runs.
    pub fn for_chat(agent_id: &str, name: &str) -> Self {
        let step = json!({
            "id": "chat",
            "name": name,
            "type": "agent",
            "agent_id": agent_id,
            "attachments": [format!("{{{{ state.{ATTACHMENTS_INPUT} | default(None) }}}}")],
            "output_key": "response",
        });
        let mut document = Object::new();
        document.insert("name".into(), name.into());
        document.insert("entry_step_id".into(), "chat".into());
        document.insert("steps".into(), vec![step].into());
        let (program, _) = Self::compile(&document);
        Self { is_chat: true, ..program }
    }
}

/// Returns no steps for a document that is too large, so that checking it stays quick.
fn steps_within_limits<'d>(reader: &mut Reader<'d, '_>, document: &Object) -> &'d [Value] {
    let steps = reader.list("steps");
    let count = steps.len();
    if count > WORKFLOW_STEPS {
        reader.fault(format!("it has {count} steps; the limit is {WORKFLOW_STEPS}. Move some to a child workflow."));
        return &[];
    }
    if json::byte_size(document) > WORKFLOW_BYTES {
        reader.fault(format!("it is past the limit of {} MiB. Pass large texts as inputs.", WORKFLOW_BYTES / MIB));
        return &[];
    }
    steps
}

/// Returns a program that has its settings, but no state schema and no steps yet.
fn read_settings(reader: &mut Reader<'_, '_>) -> Program {
    let max_credits = reader.number("max_run_credits").map(credit_limit);
    if max_credits.is_some() {
        reader.warn("`max_run_credits` counts only in a workspace with a plan. Elsewhere, use `max_run_usd`.");
    }
    let usd_limits = [reader.number("max_run_usd"), reader.number("max_total_cost_usd")];
    Program {
        name: reader.string("name").unwrap_or_default(),
        description: reader.string("description").unwrap_or_default(),
        offer_to_mcp: reader.flag("offer_to_mcp"),
        state_schema: StateSchema::default(),
        persistent_keys: reader.texts("persistent_keys"),
        max_usd: usd_limits.into_iter().flatten().map(Usd::from_f64).min(),
        max_credits,
        steps: IndexMap::new(),
        entry: reader.string("entry_step_id").unwrap_or_default(),
        result_key: reader.string("result_key"),
        strict_state_types: reader.flag("strict_state_types"),
        max_steps_taken: reader.count("max_total_turns").unwrap_or(DEFAULT_MAX_STEPS_TAKEN),
        timeout_minutes: reader.count("timeout_minutes"),
        is_chat: false,
        may_rewind: false,
        form_fields: BTreeSet::new(),
        files: Vec::new(),
        layout: Layout::default(),
    }
}

/// A limit above zero allows one call, however small it is. So it must not be rounded to zero.
fn credit_limit(written: f64) -> Credits {
    let least = if written > 0.0 { Credits::from_millionths(1) } else { Credits::ZERO };
    Credits::from_f64(written).max(least)
}

fn read_steps(listed: &[Value], findings: &mut Findings) -> IndexMap<String, Step> {
    let mut steps = IndexMap::new();
    for (position, written) in listed.iter().enumerate() {
        let Some(step) = Step::read(written, position, findings) else { continue };
        if let Some(duplicate) = steps.insert(step.id.clone(), step) {
            findings.fault(format!("Step {}: two steps have this id. Give each its own.", quote(&duplicate.id)));
        }
    }
    steps
}

/// Works out what can only be known from all steps together. Each stage relies on the ones before it.
fn link_and_check(program: &mut Program, findings: &mut Findings) {
    structure::check_links(program, findings);
    structure::check_input_names(program, findings);
    if containers::complete_lanes(program).is_err() {
        findings.fault(format!(
            "The workflow's loops and branches hold over {LANE_STEPS} steps, counting each as often as it is in one. \
             Move some to a child workflow."
        ));
        return;
    }
    containers::note_where_listed(program);
    if let Err(fault) = structure::check_nesting(program) {
        findings.fault(fault);
        return;
    }
    structure::check_listed_detours(program, findings);
    flow::lay_out(program);
    program.may_rewind = program.has_an_error_route_back();
    containers::link_members(program, findings);
    persistent_keys::check(program, findings);
    if findings.faults.is_empty() {
        approvals::check(program, findings);
        warnings::add(program, findings);
        shapes::check(program, findings);
    }
    blank_approvals::fill(program);
}
