//! The settings of each type of step, in the order in which a person needs them.

use maud::html;
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_operations::catalog::tools::{GET_TOOL, GetTool};
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow};
use synapse_workflow::format::StepType;

use super::surroundings::Surroundings;
use crate::choices::{self, Kind};
use crate::editor::{
    Duration, Flag, Formula, Lines, Number, One, Routes, Setting, Several, Shape, Sheet, Text, Values,
};
use crate::page::{Page, if_found};
use crate::pages::tools::schema_of_arguments;
use crate::pages::workflows::start::schema_of_inputs;
use crate::pages::workflows::words::setting;
use crate::ui::Choice;
use crate::{step_types, steps};

struct StepForm<'a> {
    page: &'a Page,
    sheet: &'a mut Sheet,
    around: &'a Surroundings,
}

pub(super) async fn write(page: &Page, sheet: &mut Sheet, around: &Surroundings) -> Result<()> {
    let step_type = step_types::named(&sheet.chosen("type"));
    let name = setting("name");
    sheet.field(if around.is_new { name.required() } else { name.example(&around.step_id) }, Text::Line);
    let mut form = StepForm { page, sheet, around };
    form.own_settings(step_type).await?;
    form.result_key();
    form.errors_and_limits(step_type);
    Ok(())
}

/// Whether later steps are likely to want the step's result.
pub(super) fn gives_a_result(step: &Object) -> bool {
    match step_types::named(steps::type_name(step)) {
        StepType::IfElse | StepType::Switch | StepType::Loop | StepType::Parallel | StepType::End => false,
        StepType::Wait => step.contains_key("event"),
        _ => true,
    }
}

impl StepForm<'_> {
    async fn own_settings(&mut self, step_type: StepType) -> Result<()> {
        let values = &self.around.values;
        match step_type {
            StepType::Llm => self.task("Instructions"),
            StepType::Agent => {
                self.pick("agent_id", &[Kind::Agent]).await?;
                self.task("Task");
                self.sheet.aside("Memory", &["user_id"], |sheet| {
                    sheet.field(setting("user_id"), Text::ShortTemplate);
                });
            }
            StepType::Evaluator => self.evaluator(),
            StepType::Human => self.question(),
            StepType::IfElse => self.sheet.field(setting("if_condition"), Formula::Condition(values)),
            StepType::Switch => {
                self.sheet.field(setting("switch_expression").required(), Formula::Value(values));
                let routes = Routes { targets: "switch_cases", descriptions: None, next: self.around.next.clone() };
                self.sheet.fields(&["switch_cases"], setting("switch_cases"), routes);
            }
            StepType::Loop => self.repetition(),
            StepType::Parallel => {
                self.sheet.add(html! { p.quiet { "Add its branches on the graph, inside its frame." } })
            }
            StepType::Merge => {
                self.keys(setting("input_keys").label("Values to put together").required());
                let ways = [("", "A list"), ("dict", "A group of fields"), ("concat", "One text")];
                self.one_of("merge_strategy", "list", &ways);
            }
            StepType::Workflow => self.child().await?,
            StepType::Tool => self.call().await?,
            StepType::Transform => self.sheet.field(setting("transform_code").required(), Text::Script),
            StepType::ExtractJson => self.keys(setting("input_keys").label("Texts to look in").required()),
            StepType::Retrieve => self.search().await?,
            StepType::Ingest => self.storing().await?,
            StepType::Read => {
                self.sheet
                    .field(setting("file").hint("Insert a value that holds a file.").required(), Text::ShortTemplate);
                self.file_name("If it is named wrongly", "It is then read as the kind of file that this name says.");
            }
            StepType::Print => {
                self.sheet.field(setting("print_content").required(), Text::Template);
                self.file_name("Make a file of it", "With a name here, the result is a file that holds the text.");
            }
            StepType::Wait => self.wait(),
            StepType::End | StepType::Browser | StepType::Unknown => {}
        }
        Ok(())
    }

    /// Returns the reference that is chosen.
    async fn pick(&mut self, path: &str, kinds: &[Kind]) -> Result<String> {
        let chosen = self.sheet.chosen(path);
        let choices = choices::of(self.page, kinds, &path.replace('/', "-"), &[&chosen]).await?;
        self.sheet.field(setting(path).required(), One(choices.starting_with(Choice::new("", "Choose one"))));
        Ok(chosen)
    }

    /// The first of `choices` stands for no value, which means the same as `usual`.
    fn one_of(&mut self, path: &str, usual: &str, choices: &[(&str, &str)]) {
        let mut choices = choices.to_vec();
        if *self.sheet.stored(path) == usual {
            choices[0].0 = usual;
        }
        self.sheet.field(setting(path), One::of(&choices));
    }

    fn keys(&mut self, setting: Setting) {
        self.sheet.field(setting, Several(self.around.keys.clone().into()));
    }

    fn arguments(&mut self, path: &str, schema: &Value, member: &'static str) {
        self.sheet
            .field(setting(path), Values { schema, pickable: &self.around.values, member, has_only_texts: false });
    }

    fn file_name(&mut self, title: &str, hint: &str) {
        self.sheet.aside(title, &["file_name"], |sheet| {
            sheet.field(setting("file_name").hint(hint).example("rows.csv"), Text::ShortTemplate);
        });
    }

    fn task(&mut self, label: &str) {
        self.sheet.field(setting("prompt_template").label(label), Text::Template);
        let mut modes = vec![("text", "A text"), ("shape", "Fields that I name")];
        let stored = if self.sheet.has("output_fields") {
            modes[1].1 = "Fields, with groups and lists";
            modes.insert(1, ("flat", "Fields that I name"));
            "flat"
        } else if self.sheet.has("output_schema") {
            "shape"
        } else {
            "text"
        };
        let result = Setting::new("result", "The result is");
        match self.sheet.mode(result, &modes, stored, &["output_fields", "output_schema"]).as_str() {
            "flat" => self.sheet.field(setting("output_fields"), Shape::Reply),
            "shape" => self.sheet.field(setting("output_schema").required(), Shape::Schema),
            _ => {}
        }
        self.what_a_model_gets();
    }

    fn what_a_model_gets(&mut self) {
        let keys = Several(self.around.keys.clone().into());
        self.sheet.aside("The model, and what else it is shown", &["model", "input_keys", "attachments"], |sheet| {
            sheet.field(setting("model"), Text::Line);
            sheet.field(setting("input_keys").label("Values that it is shown"), keys);
            sheet.field(setting("attachments"), Lines::Templates);
        });
    }

    fn evaluator(&mut self) {
        self.sheet.field(setting("evaluator_prompt"), Text::Template);
        let routes =
            Routes { targets: "route_map", descriptions: Some("route_descriptions"), next: self.around.next.clone() };
        self.sheet.fields(&["route_map", "route_descriptions"], setting("route_map"), routes);
        let labels = self.sheet.get("route_map").as_object().into_iter().flat_map(Object::keys);
        let routes = labels.map(|label| Choice::new(label, &format!("Take “{label}”"))).collect();
        self.sheet.field(setting("fallback_route"), One(Choice::new("", "Fail").followed_by(routes).into()));
        self.what_a_model_gets();
    }

    fn question(&mut self) {
        self.sheet.field(setting("human_prompt"), Text::Template);
        let stored = if *self.sheet.stored("approval") == true { "approval" } else { "form" };
        let modes = [("approval", "A yes or a no"), ("form", "An answer in a form")];
        let only_for_approvals = ["approval", "editable_keys", "on_reject_step_id"];
        let is_an_approval =
            self.sheet.mode(Setting::new("asks", "It asks for"), &modes, stored, &only_for_approvals) == "approval";
        let shown = setting("input_keys").label("Values that the person is shown");
        if is_an_approval {
            self.sheet.set("approval", true.into());
            self.keys(shown.hint("With none ticked, they are shown what leads to this step."));
        } else {
            self.keys(shown);
        }
        self.sheet.field(setting("human_fields"), Shape::Question);
        let mut shown_keys = self.around.keys.clone();
        shown_keys.retain(|key| json::items(self.sheet.get("input_keys")).any(|shown| *shown == key.value));
        let paths = ["notify", "remind_after_seconds", "editable_keys", "other_approver", "deadline_seconds"];
        self.sheet.aside("Who answers, and by when", &paths, |sheet| {
            sheet.field(setting("notify").example("#finance"), Text::ShortTemplate);
            sheet.field(setting("other_approver"), Flag);
            if is_an_approval {
                sheet.field(setting("editable_keys"), Several(shown_keys.into()));
            }
            sheet.field(setting("remind_after_seconds"), Duration);
            deadline(sheet);
        });
    }

    fn repetition(&mut self) {
        let values = &self.around.values;
        let stored = match (self.sheet.has("loop_over"), self.sheet.has("loop_while_condition")) {
            (false, true) => "while",
            (false, false) if !self.around.is_new => "count",
            _ => "each",
        };
        let modes =
            [("each", "For each item of a list"), ("while", "While a test holds"), ("count", "A number of times")];
        let of_one_mode = ["loop_over", "loop_while_condition", "loop_count", "concurrency", "on_item_error"];
        let mode = self.sheet.mode(Setting::new("repeats", "Repeat"), &modes, stored, &of_one_mode);
        match mode.as_str() {
            "each" => {
                self.sheet.field(setting("loop_over").required(), Formula::List(values));
                self.sheet.field(setting("concurrency"), Number);
                self.one_of(
                    "on_item_error",
                    "fail",
                    &[("", "Fail the loop"), ("continue", "Go on with the other items")],
                );
            }
            "while" => self.sheet.field(setting("loop_while_condition").required(), Formula::Condition(values)),
            _ => self.sheet.field(setting("loop_count"), Number),
        }
        self.sheet.aside("Stopping early, and names", &["loop_break_condition"], |sheet| {
            sheet.field(setting("loop_break_condition"), Formula::Condition(values));
            if mode == "each" {
                sheet.field(setting("loop_item_key"), Text::Line);
            } else {
                sheet.field(setting("loop_max_iterations"), Number);
            }
            sheet.field(setting("loop_index_key"), Text::Line);
        });
    }

    async fn child(&mut self) -> Result<()> {
        let orchestration_id = self.pick("workflow_id", &[Kind::Workflow]).await?;
        let child =
            if_found(self.page.call(&GET_ORCHESTRATION, GetWorkflow { orchestration_id, version: None }).await)?;
        self.sheet.field(setting("prompt_template").label("Its message"), Text::Template);
        self.arguments(
            "inputs",
            &child.map(|child| schema_of_inputs(&child.document())).unwrap_or_default(),
            "an input",
        );
        let keys = Several(self.around.keys.clone().into());
        self.sheet.aside("Values that it gets under their own names", &["input_keys"], |sheet| {
            sheet.field(setting("input_keys"), keys);
        });
        Ok(())
    }

    async fn call(&mut self) -> Result<()> {
        let name = self.pick("forced_tool", &[Kind::Tool]).await?;
        if *self.sheet.stored("forced_tool") != name {
            self.sheet.set("tool_policy", Value::Null);
        }
        let tool = if_found(self.page.call(&GET_TOOL, GetTool { name: name.clone(), version: None }).await)?;
        if let Some(tool) = tool.as_ref().filter(|tool| !tool.description.is_empty()) {
            self.sheet.add(html! { p.quiet.about { (tool.description.lines().next().unwrap_or_default()) } });
        }
        let stored = if self.around.is_new || self.sheet.has("tool_arguments") { "given" } else { "model" };
        let modes = [("given", "I do, here"), ("model", "A model does, in each run")];
        let writer = Setting::new("writer", "Who fills in its arguments");
        if self.sheet.mode(writer, &modes, stored, &["tool_arguments", "tool_policy", "prompt_template"]) == "given" {
            self.arguments(
                "tool_arguments",
                &tool.as_ref().map(schema_of_arguments).unwrap_or_default(),
                "an argument",
            );
            self.sheet.set_if_missing("tool_arguments", json!({}));
            return Ok(());
        }
        self.sheet.field(setting("prompt_template"), Text::Template);
        if tool.is_some() {
            let policy = Setting::new(&format!("tool_policy/{name}"), "Before it writes");
            self.sheet.field(policy, One::of(&[("", "A person approves the call"), ("allow", "Nobody is asked")]));
        }
        self.keys(setting("input_keys").label("Values that the model is shown"));
        self.sheet.field(setting("model"), Text::Line);
        Ok(())
    }

    async fn search(&mut self) -> Result<()> {
        let stored = self.sheet.stored("retrieve").as_object().cloned().unwrap_or_default();
        let bases = choices::of_field(self.page, &[Kind::KnowledgeBase], &stored, "kb_ids").await?;
        if bases.listed.is_empty() {
            self.sheet.add(
                html! { p.notice.warning { "There is no knowledge base yet. " a href="/knowledge" { "Make one" } } },
            );
        }
        self.sheet.field(setting("retrieve/kb_ids").required(), Several(bases));
        self.sheet.field(setting("retrieve/query").required(), Text::Template);
        self.sheet.field(setting("retrieve/top_k"), Number);
        self.arguments("retrieve/filters", &Value::Null, "a filter");
        Ok(())
    }

    async fn storing(&mut self) -> Result<()> {
        self.pick("ingest/kb_id", &[Kind::KnowledgeBase]).await?;
        self.sheet.field(setting("ingest/records_from").required(), Text::ShortTemplate);
        self.sheet.field(setting("ingest/id_field"), Text::Line);
        self.sheet.field(setting("ingest/text_field"), Text::Line);
        self.sheet.field(setting("ingest/metadata_fields"), Lines::Plain);
        Ok(())
    }

    fn wait(&mut self) {
        let stored = ["event", "wait_until"].into_iter().find(|path| self.sheet.has(path)).unwrap_or("wait_seconds");
        let modes = [("wait_seconds", "For some time"), ("wait_until", "Until a set time"), ("event", "For an event")];
        let of_one_mode =
            ["wait_seconds", "wait_until", "event", "event_key", "deadline_seconds", "on_deadline_step_id"];
        match self.sheet.mode(Setting::new("waits", "It waits"), &modes, stored, &of_one_mode).as_str() {
            "wait_until" => self.sheet.field(setting("wait_until").required(), Text::ShortTemplate),
            "event" => {
                self.sheet.field(setting("event").required(), Text::Line);
                self.sheet.field(setting("event_key"), Text::ShortTemplate);
                deadline(self.sheet);
            }
            _ => self.sheet.field(setting("wait_seconds").required(), Duration),
        }
    }

    fn result_key(&mut self) {
        let step: Object = ["type", "event"]
            .into_iter()
            .filter_map(|key| Some((key.into(), self.sheet.get(key).as_str()?.into())))
            .collect();
        if gives_a_result(&step) || self.sheet.has("output_key") {
            let key = setting("output_key");
            let hint = "Later steps find it under this name. If this is blank, it is made from the step's name.";
            self.sheet.field(if self.around.is_new { key.hint(hint) } else { key }, Text::Line);
        }
    }

    fn errors_and_limits(&mut self, step_type: StepType) {
        use StepType::{Agent, End, Evaluator, Llm, Tool, Transform, Workflow};
        if step_type == End {
            return;
        }
        self.sheet.aside("Errors and limits", &["retry", "timeout_seconds", "max_iterations"], |sheet| {
            if matches!(step_type, Llm | Agent | Evaluator | Tool | Transform) {
                sheet.field(setting("retry/max_attempts"), Number);
                sheet.field(setting("retry/delay_seconds"), Number);
            }
            if matches!(step_type, Llm | Agent | Evaluator | Tool | Workflow) {
                sheet.field(setting("timeout_seconds"), Duration);
            }
            sheet.field(setting("max_iterations"), Number);
        });
    }
}

/// The link for a deadline goes when the deadline does.
fn deadline(sheet: &mut Sheet) {
    sheet.field(setting("deadline_seconds"), Duration);
    if sheet.get("deadline_seconds").is_null() {
        sheet.set("on_deadline_step_id", Value::Null);
    }
}
