//! The ways to repair a failed run, as its page offers them.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_base::words::capitalized;
use synapse_operations::catalog::runs::{GET_RUN, GetRun, RETRY_RUN, RETRY_RUNS, RunResult};
use synapse_operations::catalog::workflows::UPDATE_STEP;
use synapse_workflow::format::form::APPROVE;
use synapse_workflow::keys::{HUMAN_RESPONSE, USER_QUERY};

use crate::forms::Form;
use crate::forms::fields::nested_name;
use crate::page::Page;
use crate::ui::{self, control};

/// The page offers this many values as fields, each of at most this size.
const MOST_VALUES: usize = 30;
const VALUE_BYTES: usize = 4_096;

pub(crate) async fn card(page: &Page, run: &RunResult) -> Result<Markup> {
    let Some(error) = run.error.as_ref().filter(|_| run.summary.session_id.is_none() && page.may(&RETRY_RUN)) else {
        return Ok(html! {});
    };
    let retry = || page.form(&RETRY_RUN).given("run_id", run.summary.run_id.as_str()).without_waiting();
    let all = page
        .form(&RETRY_RUNS)
        .given("orchestration_id", run.summary.orchestration_id.as_str())
        .given("step_id", error.step_id.as_str())
        .given("version", "latest")
        .asking(&format!("Go on with every run that failed at “{}”?", error.step_name));
    let correct = || if run.changed_since.is_empty() { retry() } else { retry().given("version", "latest") };
    let mut corrections = html! {};
    if page.may(&UPDATE_STEP) {
        let whole_state = GetRun { part: Some("/state".into()), ..GetRun::new(run.summary.run_id.clone()) };
        corrections = correction_forms(&page.call(&GET_RUN, whole_state).await?.state.unwrap_or_default(), correct);
    }
    Ok(html! {
        @if !run.changed_since.is_empty() {
            section.card #repair {
                h2 { "This has changed since the run began" }
                ul { @for change in &run.changed_since { li { (ui::message(&capitalized(change))) } } }
                p { "The run can finish on that. No finished step is done again." }
                .buttons {
                    (retry().given("version", "latest").button("Go on with the changes", "primary"))
                    (all.button("Do so for all that failed here", ""))
                    @if !error.is_final { (retry().button("Retry as it was", "")) }
                }
            }
        }
        (ui::folded("Correct a value", corrections))
    })
}

/// Each value has a form of its own, so that only the one that was corrected counts as changed.
fn correction_forms<'p>(state: &Object, correct: impl Fn() -> Form<'p>) -> Markup {
    const BUTTON: &str = "Correct and go on";
    let small = state.iter().filter(|(key, value)| is_offered(key, value));
    let editable = small.filter_map(|(key, value)| Some((key, value, controls_of(key, value)?)));
    let as_json = control("Corrected values", "json/state_patch")
        .hint("Each key gets its whole new value.")
        .example(r#"{"amount": 120}"#)
        .required();
    html! {
        p.quiet { "The run goes on from the step that failed, with the value as you have corrected it." }
        @for (key, value, controls) in editable.take(MOST_VALUES) {
            @let form = correct().given("state_patch", json!({key: value}));
            (ui::aside(&ui::in_words(key), form.with_controls(controls, BUTTON)))
        }
        (ui::aside("A list, or several values, as JSON", correct().with_controls(as_json.code(), BUTTON)))
    }
}

/// Nobody can correct a person's answer, and the run's message is under two keys.
fn is_offered(key: &str, value: &Value) -> bool {
    let is_an_answer = key == HUMAN_RESPONSE || value.get(APPROVE).is_some();
    !is_an_answer && key != USER_QUERY && json::byte_size(value) <= VALUE_BYTES
}

/// Returns the control of a plain value, or those of an object's plain members.
fn controls_of(key: &str, value: &Value) -> Option<Markup> {
    let pointer = nested_name("state_patch", key);
    let Value::Object(members) = value else { return plain_control(key, &pointer, value) };
    let controls =
        members.iter().filter_map(|(name, member)| plain_control(name, &nested_name(&pointer, name), member));
    let controls = Vec::from_iter(controls);
    (!controls.is_empty()).then(|| html! { @for control in controls { (control) } })
}

fn plain_control(key: &str, pointer: &str, value: &Value) -> Option<Markup> {
    let control = |kind| control(&ui::in_words(key), &format!("{kind}/{pointer}")).value(value.clone());
    match value {
        Value::String(_) => Some(control("text").line()),
        Value::Number(_) => Some(control("json").required().input("number")),
        Value::Bool(_) => Some(control("flag").checkbox()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
