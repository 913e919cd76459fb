//! What differs between two documents of a workflow, an agent or a tool.

use maud::{Markup, html};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use synapse_base::json::{self, Object};

use crate::graph::{Graph, Mark};
use crate::pages::workflows::words::label_of;
use crate::{steps, ui};

/// Longer texts are shown whole, one after the other.
const MOST_COMPARED_BYTES: usize = 20_000;
/// The steps are compared one by one. The other fields say nothing about what a workflow does.
const UNCOMPARED_FIELDS: [&str; 6] = ["id", "version", "live_version", "draft_version", "steps", "updated_at"];

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum ChangeKind {
    Added,
    Changed,
    Removed,
}

struct FieldChange<'d> {
    name: &'d str,
    old: &'d Value,
    new: &'d Value,
}

struct StepChange<'d> {
    kind: ChangeKind,
    step: &'d Object,
    fields: Vec<FieldChange<'d>>,
}

/// Shows the graph of `after`, and beside it each change. A new workflow has no `before`.
pub(crate) fn between(before: Option<&Object>, after: &Object) -> Markup {
    let is_new = before.is_none();
    let own_kind = if is_new { ChangeKind::Added } else { ChangeKind::Changed };
    let own_fields = changed_fields(before, Some(after));
    let steps = changed_steps(before, after);
    let graph = if is_new { Graph::default() } else { marked_graph(&steps) };
    html! {
        .split {
            (graph.draw(after.clone()))
            .changes {
                @if own_fields.is_empty() && steps.is_empty() {
                    p.quiet { "Nothing differs." }
                }
                @if !own_fields.is_empty() {
                    details.entry open { (entry("The workflow", own_kind, &own_fields)) }
                }
                @for change in &steps {
                    details.entry open[!is_new] {
                        (entry(steps::name(change.step), change.kind, &change.fields))
                    }
                }
            }
        }
    }
}

/// Shows each change in a document that has no steps. `title` says what it is.
pub(crate) fn of_fields(title: &str, before: &Object, after: &Object) -> Markup {
    let fields = changed_fields(Some(before), Some(after));
    html! {
        .changes {
            @if fields.is_empty() {
                p.quiet { "Nothing differs." }
            } @else {
                details.entry open { (entry(title, ChangeKind::Changed, &fields)) }
            }
        }
    }
}

fn changed_fields<'d>(before: Option<&'d Object>, after: Option<&'d Object>) -> Vec<FieldChange<'d>> {
    let get = |object: Option<&'d Object>, name: &str| object.and_then(|object| object.get(name));
    let new_names = after.into_iter().flat_map(Object::keys);
    let dropped_names = before.into_iter().flat_map(Object::keys).filter(|name| get(after, name).is_none());
    let mut changes = Vec::new();
    for name in new_names.chain(dropped_names) {
        let old = get(before, name).unwrap_or(&Value::Null);
        let new = get(after, name).unwrap_or(&Value::Null);
        let means_the_same = old == new || (is_unset(name, old) && is_unset(name, new));
        if !means_the_same && !UNCOMPARED_FIELDS.contains(&name.as_str()) {
            changes.push(FieldChange { name, old, new });
        }
    }
    changes
}

/// A tool with no `body` sends its arguments, and one whose `body` is `false` does not.
fn is_unset(name: &str, value: &Value) -> bool {
    value.is_null() || *value == "" || (*value == false && name != "body")
}

fn changed_steps<'d>(before: Option<&'d Object>, after: &'d Object) -> Vec<StepChange<'d>> {
    let mut changes = Vec::new();
    for step in steps::of(after) {
        let old = before.and_then(|before| steps::find(before, steps::id(step)));
        let kind = if old.is_some() { ChangeKind::Changed } else { ChangeKind::Added };
        changes.push(StepChange { kind, step, fields: changed_fields(old, Some(step)) });
    }
    for step in before.into_iter().flat_map(steps::of) {
        if steps::find(after, steps::id(step)).is_none() {
            changes.push(StepChange { kind: ChangeKind::Removed, step, fields: changed_fields(Some(step), None) });
        }
    }
    changes.retain(|change| !change.fields.is_empty());
    changes
}

fn marked_graph(changes: &[StepChange<'_>]) -> Graph {
    let mut graph = Graph::default();
    for change in changes {
        let status: &str = change.kind.into();
        graph.marks.insert(steps::id(change.step).into(), Mark { status, note: status.into() });
    }
    graph
}

fn entry(title: &str, kind: ChangeKind, fields: &[FieldChange<'_>]) -> Markup {
    html! {
        summary {
            strong { (title) }
            (ui::badge(kind.into()))
        }
        dl {
            @for field in fields {
                dt { (label_of(field.name).map_or_else(|| ui::in_words(field.name), String::from)) }
                dd {
                    @match kind {
                        ChangeKind::Added => (ui::text(&as_text(field.new))),
                        ChangeKind::Removed => (ui::text(&as_text(field.old))),
                        ChangeKind::Changed => .text { (word_by_word(field)) },
                    }
                }
            }
        }
    }
}

/// Writes a list or an object as a line for each value in it, after the names that lead there.
fn as_text(value: &Value) -> String {
    fn lines(path: &str, value: &Value) -> Vec<String> {
        let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path} › {name}") };
        match value {
            Value::Object(members) if !members.is_empty() => {
                members.iter().flat_map(|(name, member)| lines(&below(name), member)).collect()
            }
            Value::Array(items) if !items.is_empty() => {
                (1..).zip(items).flat_map(|(number, item): (u32, _)| lines(&below(&number.to_string()), item)).collect()
            }
            _ if path.is_empty() => vec![json::plain(value)],
            // The quotes tell the text "1" from the number.
            _ => vec![format!("{path}: {}", value.as_str().map_or(value.to_string(), |text| format!("“{text}”")))],
        }
    }
    if value.is_null() { String::new() } else { lines("", value).join("\n") }
}

fn word_by_word(field: &FieldChange<'_>) -> Markup {
    let old = as_text(field.old);
    let new = as_text(field.new);
    if old.len() + new.len() > MOST_COMPARED_BYTES {
        return html! {
            del { (old) }
            ins { (new) }
        };
    }
    let difference = TextDiff::from_words(&old, &new);
    html! {
        @for word in difference.iter_all_changes() {
            @match word.tag() {
                ChangeTag::Equal => (ui::exact(word.value())),
                ChangeTag::Delete => del { (ui::exact(word.value())) },
                ChangeTag::Insert => ins { (ui::exact(word.value())) },
            }
        }
    }
}
