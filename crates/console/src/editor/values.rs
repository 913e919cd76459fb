//! Any JSON object, such as a tool's arguments, as a tree of rows. A schema, if there is one, says which rows to offer.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::{as_a_label, quote, shorten};
use synapse_workflow::format::form::yes_or_no;

use super::picker::{Pickable, Takes};
use super::place::{Place, refreshing};
use super::{Editor, Setting, as_a_control_holds, number_in};
use crate::ui::{self, Choice};

/// A list or an object that is larger or deeper is kept as it is.
const MOST_MEMBERS: usize = 100;
const DEEPEST: usize = 6;
/// Past this many, the offered rows that are optional and blank are folded away.
const OFFERED_IN_SIGHT: usize = 6;
const VALUES_IN_A_SELECT: usize = 25;
const HINT_CHARS: usize = 240;

pub(crate) struct Values<'a> {
    /// The JSON Schema of the object. Null allows anything.
    pub(crate) schema: &'a Value,
    /// What a text may take in. With none, texts are no templates.
    pub(crate) pickable: &'a [Pickable],
    /// What one member is called, with its article, such as "an argument".
    pub(crate) member: &'static str,
    pub(crate) has_only_texts: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Kind {
    #[default]
    Text,
    Number,
    Flag,
    List,
    Group,
    Null,
    /// The entry's text is its JSON.
    Kept,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    name: String,
    kind: Kind,
    text: String,
    members: Vec<Entry>,
    /// The row is left out if it is blank. This is false for a value that was stored blank, or that the person added.
    needs_a_value: bool,
}

impl Entry {
    fn of(name: &str, value: &Value, depth: usize) -> Self {
        let inner = |name: &str, value| Self::of(name, value, depth + 1);
        let fits = |members: usize| depth == 0 || (members <= MOST_MEMBERS && depth < DEEPEST);
        let (kind, text, members) = match value {
            Value::Null => (Kind::Null, String::new(), Vec::new()),
            Value::Bool(holds) => (Kind::Flag, holds.to_string(), Vec::new()),
            Value::Number(number) => (Kind::Number, number.to_string(), Vec::new()),
            Value::String(text) if as_a_control_holds(text) == *text => (Kind::Text, text.clone(), Vec::new()),
            Value::Array(items) if fits(items.len()) => {
                (Kind::List, String::new(), items.iter().map(|item| inner("", item)).collect())
            }
            Value::Object(members) if fits(members.len()) && !members.contains_key("") => {
                (Kind::Group, String::new(), members.iter().map(|(name, member)| inner(name, member)).collect())
            }
            other => (Kind::Kept, json::to_text(other), Vec::new()),
        };
        let entry = Self { name: name.into(), kind, text, members, needs_a_value: false };
        Self { needs_a_value: !entry.is_blank(), ..entry }
    }

    /// A blank row for a member that `schema` describes.
    fn offered(name: &str, schema: &Value, is_opened: bool) -> Self {
        let kind = match type_of(schema) {
            "array" if is_opened => Kind::List,
            "object" if is_opened => Kind::Group,
            _ => Kind::Text,
        };
        Self { name: name.into(), kind, needs_a_value: true, ..Self::default() }
    }

    fn is_blank(&self) -> bool {
        match self.kind {
            Kind::Text | Kind::Number | Kind::Flag => self.text.is_empty(),
            Kind::List | Kind::Group => self.members.iter().all(Self::is_left_out),
            Kind::Null | Kind::Kept => false,
        }
    }

    fn is_left_out(&self) -> bool {
        self.needs_a_value && self.is_blank()
    }

    fn value(&self, schema: &Value) -> Result<Value, String> {
        let text = &self.text;
        let number = || number_in(text);
        let flag = || yes_or_no(&text.as_str().into()).map(Value::Bool);
        let or_a_template = |value: Option<Value>, wanted: &str| match value {
            None if !text.contains("{{") => Err(format!("needs {wanted} for {}", quote(&self.name))),
            value => Ok(value.unwrap_or(text.as_str().into())),
        };
        match (self.kind, type_of(schema)) {
            (Kind::Null, _) => Ok(Value::Null),
            (Kind::Kept, _) => Ok(json::parse(text).unwrap_or_default()),
            (Kind::Group, _) => self.object(schema).map(Value::Object),
            (Kind::List, _) => self
                .members
                .iter()
                .filter(|item| !item.is_left_out())
                .map(|item| item.value(&schema["items"]))
                .collect(),
            (Kind::Number, _) => or_a_template(number(), "a number"),
            (Kind::Flag, _) => or_a_template(flag(), "yes or no"),
            (Kind::Text, "number" | "integer") => Ok(number().unwrap_or(text.as_str().into())),
            (Kind::Text, "boolean") => Ok(flag().unwrap_or(text.as_str().into())),
            (Kind::Text, _) => {
                let option = json::items(&schema["enum"]).find(|option| json::plain(option) == *text);
                Ok(option.cloned().unwrap_or(text.as_str().into()))
            }
        }
    }

    fn object(&self, schema: &Value) -> Result<Object, String> {
        let mut object = Object::new();
        for member in self.members.iter().filter(|member| !member.is_left_out()) {
            if member.name.is_empty() && member.is_blank() {
                continue;
            }
            if member.name.is_empty() {
                return Err("has a value without a name".into());
            }
            if object.insert(member.name.clone(), member.value(&schema["properties"][&member.name])?).is_some() {
                return Err(format!("has {} twice", quote(&member.name)));
            }
        }
        Ok(object)
    }
}

fn type_of(schema: &Value) -> &str {
    let mut names = json::items(&schema["type"]).chain([&schema["type"]]).map(json::text);
    names.find(|name| *name != "null").unwrap_or_default()
}

fn is_required(name: &str, owner: &Value) -> bool {
    json::items(&owner["required"]).any(|required| required == name)
}

impl Editor for Values<'_> {
    type Entered = Entry;

    fn load(&self, stored: &Value) -> Entry {
        let members = stored.as_object().into_iter().flatten().map(|(name, member)| Entry::of(name, member, 1));
        Entry { members: members.collect(), ..Entry::default() }
    }

    fn store(&self, entered: &Entry) -> Result<Value, String> {
        entered.object(self.schema).map(Value::Object)
    }

    fn controls(&self, entered: Entry, setting: &Setting, place: &Place) -> Markup {
        setting.around_rows(self.group(entered, self.schema, place, 0))
    }
}

/// How a row comes by its name.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Declared {
        is_required: bool,
    },
    Typed,
    /// It is an item of a list.
    Numbered(usize),
}

impl Values<'_> {
    fn group(&self, owner: Entry, schema: &Value, place: &Place, depth: usize) -> Markup {
        let declared = &schema["properties"];
        let mut members = owner.members;
        members.retain(|member| !member.is_left_out() || declared.get(&member.name).is_some());
        let mut offered = Vec::from_iter(declared.as_object().into_iter().flatten());
        offered.sort_by_key(|(name, _)| !is_required(name, schema));
        for (name, inner) in offered {
            if members.iter().all(|member| member.name != *name) {
                // Where a whole list or object can be picked, its parts are offered only if they are needed.
                let is_needed = is_required(name, schema) && inner["properties"].is_object();
                members.push(Entry::offered(name, inner, depth < DEEPEST && (self.pickable.is_empty() || is_needed)));
            }
        }
        let list = place.of("members");
        let mut rows = Vec::new();
        for (index, member) in members.into_iter().enumerate() {
            let is_required = is_required(&member.name, schema);
            let is_spare = member.is_left_out() && member.kind == Kind::Text && !is_required;
            let inner = declared.get(&member.name);
            let naming = inner.map_or(Naming::Typed, |_| Naming::Declared { is_required });
            rows.push((is_spare, self.row(member, inner.unwrap_or_default(), &list.row(index), naming, depth + 1)));
        }
        // A schema rarely rules other members out, but one that names those of an inner group has named them all.
        let takes_others = schema["additionalProperties"] != false
            && (depth == 0 || !declared.is_object() || schema.get("additionalProperties").is_some());
        let add = if depth == 0 { format!("Add {}", self.member) } else { "Add a field".into() };
        html! {
            @for run in rows.chunk_by(|a, b| a.0 == b.0) {
                @let controls = html! { @for (_, row) in run { (row) } };
                @if run[0].0 && run.len() > OFFERED_IN_SIGHT {
                    (ui::aside(&format!("{} more that are optional", run.len()), controls))
                } @else {
                    (controls)
                }
            }
            @if takes_others { (list.add_button(&add)) }
        }
    }

    fn list(&self, owner: Entry, schema: &Value, place: &Place, depth: usize) -> Markup {
        let list = place.of("members");
        html! {
            @for (index, entry) in owner.members.into_iter().enumerate() {
                @let entry = if list.row(index).is_newest() { Entry::offered("", &schema["items"], true) } else { entry };
                (self.row(entry, &schema["items"], &list.row(index), Naming::Numbered(index + 1), depth + 1))
            }
            (list.add_button("Add an item"))
        }
    }

    fn row(&self, entry: Entry, schema: &Value, place: &Place, naming: Naming, depth: usize) -> Markup {
        let label = match naming {
            Naming::Declared { is_required: true } => format!("{} (required)", label_of(&entry.name, schema)),
            Naming::Declared { .. } => label_of(&entry.name, schema),
            Naming::Typed => "Value".into(),
            Naming::Numbered(number) => format!("Item {number}"),
        };
        let is_a_plain_value = matches!(entry.kind, Kind::Text | Kind::Number | Kind::Flag);
        let is_a_known_scalar =
            !["", "array", "object"].contains(&type_of(schema)) || schema["examples"][0].is_string();
        let has_one_kind = is_a_plain_value && (self.has_only_texts || is_a_known_scalar);
        let kinds = self.kinds(entry.kind, schema, depth);
        let kind = if has_one_kind || kinds.len() == 1 {
            html! { (place.hidden("kind", entry.kind.into())) @if !is_a_plain_value { .field { span { (label) } } } }
        } else {
            let label = if is_a_plain_value || naming == Naming::Typed { "Kind" } else { &label };
            refreshing(place.text("kind", label, entry.kind.into()).select(kinds))
        };
        let name = entry.name.clone();
        let can_be_removed = !matches!(naming, Naming::Declared { .. }) || !entry.needs_a_value;
        let controls = html! {
            (place.hidden_flag("needs_a_value", entry.needs_a_value))
            .row.value {
                @if naming == Naming::Typed { (place.text("name", "Name", &name).line()) } @else { (place.hidden("name", &name)) }
                @if is_a_plain_value { (self.plain_value(&entry, schema, place, &label)) }
                (kind)
            }
            @match entry.kind {
                Kind::Group => .members { (self.group(entry, schema, place, depth)) },
                Kind::List => .members { (self.list(entry, schema, place, depth)) },
                Kind::Kept => (place.hidden("text", &entry.text)),
                Kind::Text | Kind::Number | Kind::Flag | Kind::Null => {},
            }
        };
        if can_be_removed { place.removable_row(&name, false, controls) } else { controls }
    }

    fn plain_value(&self, entry: &Entry, schema: &Value, place: &Place, label: &str) -> Markup {
        let control =
            place.text("text", label, &entry.text).hint(&shorten(json::text(&schema["description"]), HINT_CHARS));
        let (mut choices, wanted) = match &schema["enum"] {
            Value::Array(options) => {
                (options.iter().map(|option| Choice::plain(&json::plain(option))).collect(), "string")
            }
            _ if entry.kind == Kind::Flag || type_of(schema) == "boolean" => {
                (Choice::list(&[("true", "Yes"), ("false", "No")]), "boolean")
            }
            _ => {
                let example = [&schema["default"], &schema["examples"][0]]
                    .into_iter()
                    .find(|it| it.is_string() || it.is_number());
                let control = match example {
                    Some(example) => {
                        control.example(&format!("Such as {}", shorten(&json::plain(example), HINT_CHARS)))
                    }
                    None => control,
                };
                return if self.pickable.is_empty() { control.line() } else { Takes::Tags.around(control.line()) };
            }
        };
        let fitting = self.pickable.iter().filter(|value| [wanted, ""].contains(&value.type_name.as_str()));
        choices.extend(
            fitting.take(VALUES_IN_A_SELECT).map(|value| Choice::new(&value.tag(), &format!("From: {}", value.label))),
        );
        control.select(Choice::new("", "Not given").followed_by(choices))
    }

    fn kinds(&self, chosen: Kind, schema: &Value, depth: usize) -> Vec<Choice> {
        let declared = type_of(schema);
        let is_open = declared.is_empty();
        let text = if is_open || declared == "string" { "Text" } else { "A value that I insert" };
        let kinds = [
            (Kind::Text, text, is_open || !self.pickable.is_empty()),
            (Kind::Number, "Number", is_open),
            (Kind::Flag, "Yes or no", is_open),
            (Kind::List, "A list", (is_open || declared == "array") && depth < DEEPEST),
            (Kind::Group, "A group of fields", (is_open || declared == "object") && depth < DEEPEST),
            (Kind::Null, "Nothing", is_open),
            (Kind::Kept, "As it was written", false),
        ];
        let is_stuck = matches!(chosen, Kind::Null | Kind::Kept);
        let offered = kinds
            .into_iter()
            .filter(|(kind, _, is_offered)| *is_offered || *kind == chosen || (is_stuck && *kind == Kind::Text));
        offered.map(|(kind, label, _)| Choice::new(kind.into(), label)).collect()
    }
}

fn label_of(name: &str, schema: &Value) -> String {
    schema["title"].as_str().map_or_else(|| as_a_label(name), String::from)
}
