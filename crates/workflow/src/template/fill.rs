//! Fills in a template's parts.

use std::sync::Arc;

use minijinja::value::Object;
use minijinja::{Error, ErrorKind, Value};
use serde_json::Value as Json;
use synapse_base::limits::{MIB, RUN_STATE_BYTES};

use super::evaluate::Evaluator;
use super::expression::LOOP;
use super::reference::Reference;
use super::{Code, Each, Filled, Missing, Part, Section, Why, cannot_be_filled_in, no_value};
use crate::State;
use crate::text::text_for_a_template;
use crate::work::A_TEMPLATE_PART;

pub(super) struct Filler<'t> {
    evaluator: Evaluator<'t>,
    filled: Filled,
}

/// Makes a step's error of what went wrong in a tag.
fn in_tag(written: &str) -> impl Fn(Why) -> String {
    move |why| cannot_be_filled_in(written, &why)
}

impl<'t> Filler<'t> {
    pub(super) fn text(parts: &'t [Part], state: &'t dyn State, missing: Missing) -> Result<Filled, String> {
        let mut filler = Self { evaluator: Evaluator::new(state, missing), filled: Filled::default() };
        filler.parts(parts)?;
        state.count_work(filler.filled.text.len());
        Ok(filler.filled)
    }

    pub(super) fn value(code: &Code, state: &dyn State) -> Result<Json, String> {
        let json = Evaluator::new(state, Missing::Refused).json(&code.expression).map_err(in_tag(&code.written))?;
        json.ok_or_else(|| no_value(&code.written))
    }

    fn parts(&mut self, parts: &'t [Part]) -> Result<(), String> {
        parts.iter().try_for_each(|part| self.part(part))
    }

    fn part(&mut self, part: &'t Part) -> Result<(), String> {
        match part {
            Part::Text(text) => self.write(text),
            Part::Reference(reference) => self.reference(reference),
            Part::Output(Code { written, expression }) => {
                let text = self.evaluator.text(expression).map_err(in_tag(written))?;
                match text.or_else(|| self.with_left_out_fields(|filler| filler.evaluator.text(expression))) {
                    Some(text) => self.write_value(&text),
                    None => self.gap(written),
                }
            }
            Part::Set(name, Code { written, expression }) => {
                let value = self.evaluator.value(expression).map_err(in_tag(written))?;
                self.evaluator.variables.push((name, value));
                Ok(())
            }
            Part::If(sections) => self.choose(sections),
            Part::For(each, sections) => self.repeat(each, &sections[0], sections.get(1)),
            Part::Faulty(fault) if self.evaluator.missing == Missing::Refused => {
                Err(cannot_be_filled_in(&fault.written, &fault.why))
            }
            Part::Faulty(fault) => self.leave_as_written(&fault.written),
        }
    }

    fn write(&mut self, text: &str) -> Result<(), String> {
        if self.filled.text.len() + text.len() > RUN_STATE_BYTES {
            return Err(format!("The filled-in text is past the limit of {} MiB.", RUN_STATE_BYTES / MIB));
        }
        self.filled.text.push_str(text);
        Ok(())
    }

    fn write_value(&mut self, text: &str) -> Result<(), String> {
        let start = self.filled.text.len();
        if !text.is_empty() {
            self.filled.values.push(start..start + text.len());
        }
        self.write(text)
    }

    fn reference(&mut self, reference: &Reference) -> Result<(), String> {
        // Outside a loop the template's length bounds the work, so a plain path is never refused there.
        if !self.evaluator.variables.is_empty() {
            let units = A_TEMPLATE_PART + reference.written.len();
            self.evaluator.meter.spend(units).map_err(in_tag(&reference.written))?;
        }
        match reference.look_up(self.evaluator.state).as_deref() {
            Some(Json::Null) => Ok(()),
            Some(value) => self.write_value(&text_for_a_template(value)),
            None if self.shows_gaps() && reference.is_left_out_of_a_form(self.evaluator.state) => Ok(()),
            None => self.gap(&reference.written),
        }
    }

    fn shows_gaps(&self) -> bool {
        self.evaluator.missing == Missing::AsWritten
    }

    /// Tries a tag that has no value once more, with empty text for each field that was left out of a form. That is not
    /// the first try, because to `default` and `is defined` such a field is missing.
    fn with_left_out_fields<T>(&mut self, work_out: impl FnOnce(&mut Self) -> Result<Option<T>, Why>) -> Option<T> {
        if !self.shows_gaps() {
            return None;
        }
        self.evaluator.left_out_is_empty = true;
        let value = work_out(self);
        self.evaluator.left_out_is_empty = false;
        // Empty text does not fit everywhere. In a sum, the value stays missing.
        value.ok().flatten()
    }

    /// Deals with a tag whose value is missing.
    fn gap(&mut self, written: &str) -> Result<(), String> {
        match self.evaluator.missing {
            Missing::Empty => Ok(()),
            Missing::AsWritten => self.leave_as_written(written),
            Missing::Refused => Err(no_value(written)),
        }
    }

    fn leave_as_written(&mut self, written: &str) -> Result<(), String> {
        self.filled.tags_left_as_written.insert(written.into());
        self.write(written)
    }

    fn choose(&mut self, sections: &'t [Section]) -> Result<(), String> {
        for Section { written, test, body } in sections {
            if test.as_ref().map_or(Ok(true), |test| self.evaluator.holds(test)).map_err(in_tag(written))? {
                return self.parts(body);
            }
        }
        Ok(())
    }

    /// An `else` provides for a list that is missing, as it does for an empty one.
    fn repeat(&mut self, each: &'t Each, body: &'t Section, otherwise: Option<&'t Section>) -> Result<(), String> {
        let outside = self.evaluator.variables.len();
        let items = self.items(each).map_err(in_tag(&body.written))?;
        let items = items.or_else(|| self.with_left_out_fields(|filler| filler.items(each)));
        let items = match (items, otherwise) {
            (Some(items), _) if !items.is_empty() => Arc::new(items),
            (_, Some(otherwise)) => {
                self.parts(&otherwise.body)?;
                Arc::default()
            }
            (Some(_), None) => return Ok(()),
            (None, None) => return self.gap(&body.written),
        };
        for (index, item) in items.iter().enumerate() {
            self.bind(&each.names, item).map_err(in_tag(&body.written))?;
            self.evaluator.variables.push((LOOP, Value::from_object(Pass { items: items.clone(), index })));
            self.parts(&body.body)?;
            self.evaluator.variables.truncate(outside);
        }
        self.evaluator.variables.truncate(outside);
        Ok(())
    }

    /// Returns `None` if the list is missing.
    fn items(&mut self, each: &'t Each) -> Result<Option<Vec<Value>>, Why> {
        let list = self.evaluator.value(&each.items)?;
        if list.is_undefined() {
            return Ok(None);
        }
        let items = self.evaluator.meter.items(&list)?;
        let Some(test) = &each.only_if else { return Ok(Some(items)) };
        let outside = self.evaluator.variables.len();
        let mut chosen = Vec::new();
        for item in items {
            self.bind(&each.names, &item)?;
            if self.evaluator.holds(test)? {
                chosen.push(item);
            }
            self.evaluator.variables.truncate(outside);
        }
        Ok(Some(chosen))
    }

    fn bind(&mut self, names: &'t [String], item: &Value) -> Result<(), Why> {
        self.evaluator.meter.spend(A_TEMPLATE_PART)?;
        let values = if names.len() == 1 { vec![item.clone()] } else { self.evaluator.meter.items(item)? };
        if values.len() != names.len() {
            let count = names.len();
            return Err(format!("an item is no list of {count}; for an object's keys and values, add `.items()`"));
        }
        self.evaluator.variables.extend(names.iter().map(String::as_str).zip(values));
        Ok(())
    }
}

/// The variable `loop`.
#[derive(Debug)]
struct Pass {
    items: Arc<Vec<Value>>,
    index: usize,
}

impl Object for Pass {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let Self { items, index } = &**self;
        let after = items.len() - index - 1;
        Some(match name.as_str()? {
            "index" => (index + 1).into(),
            "index0" => (*index).into(),
            "revindex" => (after + 1).into(),
            "revindex0" => after.into(),
            "first" => (*index == 0).into(),
            "last" => (after == 0).into(),
            "length" => items.len().into(),
            "previtem" => items.get(index.checked_sub(1)?)?.clone(),
            "nextitem" => items.get(index + 1)?.clone(),
            _ => return None,
        })
    }

    fn call_method(self: &Arc<Self>, _: &mut minijinja::State, name: &str, values: &[Value]) -> Result<Value, Error> {
        match self.index.checked_rem(values.len()) {
            Some(turn) if name == "cycle" => Ok(values[turn].clone()),
            _ => Err(Error::new(ErrorKind::InvalidOperation, "the only method of `loop` is cycle(a, b, …)")),
        }
    }
}
