//! The editors that have one control, or two.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use synapse_base::json;

use super::picker::Takes;
use super::place::{Place, refreshing};
use super::{Editor, Setting, as_a_control_holds, lines_of, number_in};
use crate::ui::{Choice, Choices, Control, control};

const UNITS: [(u64, &str); 4] = [(1, "seconds"), (60, "minutes"), (3_600, "hours"), (86_400, "days")];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Typed {
    text: String,
}

impl Typed {
    fn control(&self, setting: &Setting, place: &Place) -> Control {
        setting.describe(place.text("text", &setting.label, &self.text))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Text {
    Line,
    Prose,
    /// A line that takes values in.
    ShortTemplate,
    Template,
    /// A program that reads the state.
    Script,
    Code,
}

impl Editor for Text {
    type Entered = Typed;

    fn load(&self, stored: &Value) -> Typed {
        Typed { text: as_a_control_holds(json::text(stored)) }
    }

    fn store(&self, entered: &Typed) -> Result<Value, String> {
        Ok(if entered.text.trim().is_empty() { Value::Null } else { entered.text.as_str().into() })
    }

    fn controls(&self, entered: Typed, setting: &Setting, place: &Place) -> Markup {
        let control = entered.control(setting, place);
        match self {
            Self::Line => control.line(),
            Self::Prose => control.area(),
            Self::ShortTemplate => Takes::Tags.around(control.line()),
            Self::Template => Takes::Tags.around(control.area()),
            Self::Script => Takes::Expressions.around(control.code()),
            Self::Code => control.code(),
        }
    }
}

pub(crate) struct Number;

impl Editor for Number {
    type Entered = Typed;

    fn load(&self, stored: &Value) -> Typed {
        Typed { text: stored.as_number().map(ToString::to_string).unwrap_or_default() }
    }

    fn store(&self, entered: &Typed) -> Result<Value, String> {
        let text = entered.text.trim();
        // A browser takes `.5` and `07` for numbers, and JSON does not.
        let number =
            number_in(text).or_else(|| text.parse::<f64>().ok().and_then(|float| number_in(&float.to_string())));
        if text.is_empty() { Ok(Value::Null) } else { number.ok_or("must be a number".into()) }
    }

    fn controls(&self, entered: Typed, setting: &Setting, place: &Place) -> Markup {
        entered.control(setting, place).input("number")
    }
}

/// One of some choices. The rest of the form may depend on it.
pub(crate) struct One(pub(crate) Choices);

impl One {
    pub(crate) fn of(table: &[(&str, &str)]) -> Self {
        Self(Choice::list(table).into())
    }
}

impl Editor for One {
    type Entered = Typed;

    fn load(&self, stored: &Value) -> Typed {
        Text::Line.load(stored)
    }

    fn store(&self, entered: &Typed) -> Result<Value, String> {
        Text::Line.store(entered)
    }

    fn controls(&self, entered: Typed, setting: &Setting, place: &Place) -> Markup {
        refreshing(entered.control(setting, place).select_among(self.0.clone()))
    }
}

/// A list of texts, one a line.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lines {
    Plain,
    Templates,
}

impl Editor for Lines {
    type Entered = Typed;

    fn load(&self, stored: &Value) -> Typed {
        Typed { text: as_a_control_holds(&json::items(stored).map(json::text).collect::<Vec<_>>().join("\n")) }
    }

    fn store(&self, entered: &Typed) -> Result<Value, String> {
        Ok(list_or_null(lines_of(&entered.text)))
    }

    fn controls(&self, entered: Typed, setting: &Setting, place: &Place) -> Markup {
        let takes = if *self == Self::Templates { Takes::Tags } else { Takes::Nothing };
        takes.around(entered.control(setting, place).area())
    }
}

fn list_or_null<'t>(texts: impl Iterator<Item = &'t str>) -> Value {
    let texts: Vec<_> = texts.collect();
    if texts.is_empty() { Value::Null } else { texts.into() }
}

pub(crate) struct Flag;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Ticked {
    on: bool,
}

impl Editor for Flag {
    type Entered = Ticked;

    fn load(&self, stored: &Value) -> Ticked {
        Ticked { on: *stored == true }
    }

    fn store(&self, entered: &Ticked) -> Result<Value, String> {
        Ok(entered.on.then_some(true).into())
    }

    fn controls(&self, entered: Ticked, setting: &Setting, place: &Place) -> Markup {
        place.checkbox("on", &setting.label, entered.on).hint(&setting.hint).checkbox()
    }
}

/// Any number of some choices.
pub(crate) struct Several(pub(crate) Choices);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Chosen {
    values: Vec<String>,
}

impl Editor for Several {
    type Entered = Chosen;

    fn load(&self, stored: &Value) -> Chosen {
        let mut values: Vec<String> = Vec::new();
        for value in json::items(stored).map(json::text) {
            if !value.trim().is_empty() && values.iter().all(|earlier| earlier != value) {
                values.push(value.into());
            }
        }
        Chosen { values }
    }

    fn store(&self, entered: &Chosen) -> Result<Value, String> {
        Ok(list_or_null(entered.values.iter().map(String::as_str)))
    }

    /// The chosen ones come first, so that a browser sends them back in their order.
    fn controls(&self, entered: Chosen, setting: &Setting, place: &Place) -> Markup {
        let mut choices = self.0.clone();
        for value in entered.values.iter().rev() {
            let listed = choices.listed.iter().find(|choice| choice.value == *value).cloned();
            choices = choices.starting_with(listed.unwrap_or_else(|| Choice::plain(value)));
        }
        control(&setting.label, &place.name("many", "values"))
            .value(entered.values)
            .hint(&setting.hint)
            .checkboxes(choices)
    }
}

/// A number of seconds, shown in the largest unit that divides it.
pub(crate) struct Duration;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Span {
    amount: String,
    unit: String,
}

impl Editor for Duration {
    type Entered = Span;

    fn load(&self, stored: &Value) -> Span {
        let Some(seconds) = stored.as_u64() else { return Span { amount: String::new(), unit: "hours".into() } };
        let (size, unit) = UNITS.into_iter().rfind(|(size, _)| seconds.is_multiple_of(*size)).unwrap_or(UNITS[0]);
        Span { amount: (seconds / size).to_string(), unit: unit.into() }
    }

    fn store(&self, entered: &Span) -> Result<Value, String> {
        if entered.amount.trim().is_empty() {
            return Ok(Value::Null);
        }
        let (size, _) = UNITS.into_iter().find(|(_, unit)| *unit == entered.unit).unwrap_or(UNITS[0]);
        let seconds = entered.amount.trim().parse::<f64>().map(|amount| (amount * size as f64).round());
        match seconds {
            Ok(seconds) if seconds >= 1.0 => Ok((seconds as u64).into()),
            _ => Err("must be a number, and at least one second".into()),
        }
    }

    fn controls(&self, entered: Span, setting: &Setting, place: &Place) -> Markup {
        let units = UNITS.map(|(_, unit)| Choice::plain(unit));
        html! {
            .row.duration {
                (setting.describe(place.text("amount", &setting.label, &entered.amount)).input("number"))
                (place.text("unit", "Unit", &entered.unit).select(units.into()))
            }
        }
    }
}
