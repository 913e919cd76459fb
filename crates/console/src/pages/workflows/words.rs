//! What the forms call each field of a step and of a workflow, and the server's findings in those words.

use maud::Markup;
use synapse_workflow::Program;

use crate::editor::{Setting, names_the_field};
use crate::ui;

/// Each field's path, its label and its hint.
#[rustfmt::skip]
const FIELDS: &[(&str, &str, &str)] = &[
    ("name", "Name", ""),
    ("input_keys", "Values that it is given", ""),
    ("output_key", "Keep the result as", "Later steps find it under this name. If you change that, change it in them too."),
    ("max_iterations", "Most visits", "How often links may lead back to this step. Usually 3."),
    ("timeout_seconds", "Time limit", "Usually 5 minutes for a model, and 30 seconds for a tool."),
    ("retry", "Trying again", ""),
    ("retry/max_attempts", "Most attempts", "With a number here, the step is tried again when it fails."),
    ("retry/delay_seconds", "Seconds before the second attempt", "Usually 5. Each later wait is longer."),
    ("prompt_template", "Instructions", "If this is blank, the run's message is used."),
    ("model", "Model", "Such as `openai/gpt-5`. If this is blank, the workspace's default is used."),
    ("attachments", "Files that it is shown", "Images and PDFs, one a line."),
    ("user_id", "Whose memory it reads", "If this is blank, it recalls nothing."),
    ("output_fields", "Fields of the result", ""),
    ("output_schema", "Fields of the result", "Later steps can pick each of them."),
    ("evaluator_prompt", "What to judge", ""),
    ("route_map", "Routes", "The model picks one. Each is a link on the graph, where you say what follows."),
    ("route_descriptions", "When to take it", ""),
    ("fallback_route", "If the model's answer is of no use", ""),
    ("human_prompt", "Question", ""),
    ("human_fields", "Fields to fill in", ""),
    ("approval", "Ask for a yes or a no", ""),
    ("editable_keys", "Values that the approver may correct", "With none ticked, these are the texts that a model wrote."),
    ("other_approver", "Whoever started the run may not answer", ""),
    ("notify", "Who is told", "A Slack channel or a mail address. If this is blank, the workspace's announcements decide."),
    ("remind_after_seconds", "Remind after", "The question is announced again, and stays open."),
    ("deadline_seconds", "Give up after", "If this is blank, it waits for ever."),
    ("if_condition", "Value to test", ""),
    ("switch_expression", "Value to go by", ""),
    ("switch_cases", "Routes", "Each is a link on the graph, where you say what follows."),
    ("loop_over", "List", ""),
    ("loop_while_condition", "Go on while", ""),
    ("loop_count", "Times", "Usually 3."),
    ("loop_break_condition", "Stop after a pass if", ""),
    ("loop_max_iterations", "Most passes", "Usually 50."),
    ("loop_item_key", "Name of the item", "Usually `loop_item`."),
    ("loop_index_key", "Name of the pass's number", "Usually `loop_index`. It counts from 0."),
    ("concurrency", "Items at once", "From 1 to 200. Usually 1."),
    ("on_item_error", "If an item fails", ""),
    ("merge_strategy", "Put them together as", ""),
    ("workflow_id", "Workflow", ""),
    ("inputs", "Its inputs", ""),
    ("forced_tool", "Tool", ""),
    ("tool_arguments", "Arguments", ""),
    ("tool_policy", "Before it writes", ""),
    ("transform_code", "Python code", "It reads `state`, and assigns `result`."),
    ("print_content", "Text", ""),
    ("file", "File", ""),
    ("file_name", "File name", ""),
    ("wait_seconds", "How long", ""),
    ("wait_until", "Until", "A time with its zone, such as `2027-03-01T09:00+01:00`."),
    ("event", "Event", "Its name, such as `shipped`. A webhook or a person sends it."),
    ("event_key", "What it is about", "Such as an order's number, so that each run gets its own event."),
    ("agent_id", "Agent", ""),
    ("retrieve", "The search", ""),
    ("retrieve/kb_ids", "Knowledge bases", ""),
    ("retrieve/query", "What to look for", ""),
    ("retrieve/top_k", "Most passages", "Usually 8."),
    ("retrieve/filters", "Only documents that have", ""),
    ("ingest", "What is stored", ""),
    ("ingest/kb_id", "Knowledge base", ""),
    ("ingest/records_from", "List of records", ""),
    ("ingest/id_field", "Field that names a record", "Usually `id`."),
    ("ingest/text_field", "Field that holds its text", "Usually `text`."),
    ("ingest/metadata_fields", "Fields to filter by", "One a line."),

    // These are changed on the graph.
    ("entry_step_id", "First step", ""),
    ("next_step_id", "Next step", ""),
    ("if_true_step_id", "If yes", ""),
    ("if_false_step_id", "If no", ""),
    ("switch_default_step_id", "Otherwise", ""),
    ("on_reject_step_id", "If it is declined", ""),
    ("on_error_step_id", "If it fails", ""),
    ("on_deadline_step_id", "If time runs out", ""),
    ("on_exhausted_step_id", "If it is visited too often", ""),
    ("loop_step_ids", "Steps in the loop", ""),
    ("parallel_branches", "Branches", ""),

    // These are the workflow's own.
    ("description", "Description", "Say what it does and when to use it."),
    ("state_schema", "Inputs", "Whoever starts a run is asked for these, and every step can use them."),
    ("offer_to_mcp", "Offer to MCP clients", "Claude and other clients then see it as a tool of its own, with its inputs."),
    ("result_key", "The run's result", ""),
    ("persistent_keys", "Values kept from run to run", "Each starts as the last completed run left it."),
    ("strict_state_types", "Fail if a step's result is not of its declared kind", ""),
    ("max_total_turns", "Most steps", "Usually 100."),
    ("timeout_minutes", "Most minutes of work", "Usually 30."),
    ("max_run_usd", "Most US dollars", "What one run may spend on models."),
];

pub(super) fn setting(path: &str) -> Setting {
    let (_, label, hint) = FIELDS.iter().find(|(known, ..)| *known == path).expect("each setting has its words");
    Setting::new(path, label).hint(hint)
}

pub(crate) fn label_of(name: &str) -> Option<&'static str> {
    FIELDS.iter().find(|(path, ..)| names_the_field(name, path)).map(|(_, label, _)| *label)
}

/// Returns the name of the step that has this id, or else the label of the field that has this name.
pub(super) fn words_for(program: &Program, name: &str) -> Option<String> {
    program.step(name).map(|step| step.name.as_str()).or_else(|| label_of(name)).map(String::from)
}

/// Returns the id of the step that a warning is about.
pub(super) fn step_in(warning: &str) -> Option<&str> {
    warning.strip_prefix("Step `")?.split('`').next()
}

pub(super) fn warning(program: &Program, warning: &str) -> Markup {
    ui::reworded_message(warning, |_, name| words_for(program, name))
}

#[cfg(test)]
mod tests {
    use synapse_workflow::format::fields::{STEP, WORKFLOW};

    use super::*;

    #[test]
    fn every_field_of_the_format_has_its_words() {
        let names = STEP.iter().chain(WORKFLOW).filter(|field| field.is_advertised()).map(|field| field.name);
        let without: Vec<_> = names.filter(|name| label_of(name).is_none()).collect();
        assert_eq!(without, ["id", "type", "steps"]);
    }
}
