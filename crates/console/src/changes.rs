//! What differs between two versions of a workflow.

use maud::{Markup, html};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use synapse_base::json::plain;

use crate::graph::{Graph, Mark};
use crate::ui::{self, items, text};

/// Longer texts are shown whole, one after the other.
const COMPARED_BYTES: usize = 20_000;

struct Change<'d> {
    /// added, changed or removed.
    kind: &'static str,
    step: &'d Value,
    fields: Vec<(&'d str, &'d Value, &'d Value)>,
}

fn differing<'d>(before: &'d Value, after: &'d Value) -> Vec<(&'d str, &'d Value, &'d Value)> {
    let keys = |of: &'d Value| of.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let is_unset = |value: &Value| [Value::Null, json!(false), json!("")].contains(value);
    let all = keys(after).chain(keys(before).filter(|key| after.get(key).is_none()));
    let own = all.filter(|key| !["id", "version", "steps", "updated_at"].contains(key));
    own.map(|key| (key, &before[key], &after[key]))
        .filter(|(_, old, new)| old != new && !(is_unset(old) && is_unset(new)))
        .collect()
}

fn of_steps<'d>(before: &'d Value, after: &'d Value) -> Vec<Change<'d>> {
    let twin = |step: &Value, of: &'d Value| items(&of["steps"]).find(|other| other["id"] == step["id"]);
    let kept = items(&after["steps"]).map(|step| match twin(step, before) {
        Some(old) => Change { kind: "changed", step, fields: differing(old, step) },
        None => Change { kind: "added", step, fields: differing(&Value::Null, step) },
    });
    let gone = items(&before["steps"]).filter(|step| twin(step, after).is_none());
    let gone = gone.map(|step| Change { kind: "removed", step, fields: differing(step, &Value::Null) });
    kept.chain(gone).filter(|change| !change.fields.is_empty()).collect()
}

fn difference(old: &Value, new: &Value) -> Markup {
    let [old, new] = [old, new].map(|value| if value.is_null() { String::new() } else { plain(value) });
    if old.len() + new.len() > COMPARED_BYTES {
        return html! { del { (old) } ins { (new) } };
    }
    html! { @for word in TextDiff::from_words(&old, &new).iter_all_changes() {
        @match word.tag() {
            ChangeTag::Equal => (ui::exact(word.value())),
            ChangeTag::Delete => del { (ui::exact(word.value())) },
            ChangeTag::Insert => ins { (ui::exact(word.value())) },
        }
    } }
}

fn table(kind: &str, fields: &[(&str, &Value, &Value)]) -> Markup {
    html! { dl { @for (name, old, new) in fields {
        dt { (ui::in_words(name)) }
        dd { @match kind { "added" => (ui::value(new)), "removed" => (ui::value(old)), _ => .text { (difference(old, new)) } } }
    } } }
}

/// The new graph, and beside it each change. `before` is null for a new workflow.
pub(crate) fn shown(before: &Value, after: &Value) -> Markup {
    let (own, steps, mut graph) = (differing(before, after), of_steps(before, after), Graph::default());
    for change in steps.iter().filter(|_| !before.is_null()) {
        graph.marks.insert(text(&change.step["id"]).into(), Mark { status: change.kind, note: change.kind.into() });
    }
    let kind = if before.is_null() { "added" } else { "changed" };
    html! { .split {
        (graph.draw(after))
        .changes {
            @if own.is_empty() && steps.is_empty() { p.quiet { "Nothing differs." } }
            @if !own.is_empty() { details.entry open { summary { strong { "The workflow" } (ui::badge(kind)) } (table(kind, &own)) } }
            @for Change { kind, step, fields } in &steps {
                details.entry open[!before.is_null()] { summary { strong { (step["name"].as_str().unwrap_or(text(&step["id"]))) } (ui::badge(kind)) } (table(kind, fields)) }
            }
        }
    } }
}
