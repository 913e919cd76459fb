//! Python's floats have about 16 digits. A longer decimal that a script only hands on gets its digits back here.
//!
//! That a float in the result equals an input does not show that it is that input: `round` may give the same float, and
//! two long decimals may share one. So the script runs a second time, with each long decimal moved to a nearby float of
//! its own. Where the result moves with it, the decimal was handed on.

use std::collections::HashMap;

use serde_json::{Number, Value};
use synapse_base::json::{self, Object};
use synapse_base::numbers;

use crate::error::CodeError;
use crate::protocol::Reply;

#[derive(Default)]
struct LongDecimals {
    /// The decimals, by the bits of the float that Python reads them as.
    by_float: HashMap<u64, Vec<Number>>,
    /// The float that stands for each decimal in the second run, by the decimal's digits.
    stand_ins: HashMap<String, f64>,
    /// The decimals, by the bits of the float that stands for them.
    by_stand_in: HashMap<u64, Number>,
}

pub(super) fn keeping_digits(input: Object, run: impl Fn(Object) -> Reply) -> Reply {
    if !input.values().any(has_a_long_decimal) {
        return run(input);
    }
    let mut decimals = LongDecimals::default();
    let mut moved = input.clone();
    for value in moved.values_mut() {
        decimals.move_in(value);
    }
    let mut result = run(input)?;
    // If the script took another way the second time, the two results cannot be compared place by place.
    let second = run(moved).ok().filter(|second| same_but_for_floats(&result, second));
    decimals.restore(&mut result, second.as_ref())?;
    Ok(result)
}

fn is_long(number: &Number) -> bool {
    number.is_f64() && !numbers::survives_as_float(number)
}

/// A webhook's body is text, which a script reads with `json.loads`.
fn json_in(text: &str) -> Option<Value> {
    if text.trim_start().starts_with(['{', '[']) { json::parse(text).ok() } else { None }
}

fn has_a_long_decimal(value: &Value) -> bool {
    json::any_scalar(value, &|scalar| match scalar {
        Value::Number(number) => is_long(number),
        Value::String(text) => json_in(text).is_some_and(|inner| has_a_long_decimal(&inner)),
        _ => false,
    })
}

fn same_but_for_floats(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() && b.is_f64() => true,
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_but_for_floats(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same_but_for_floats(a, b))
        }
        (Value::String(a), Value::String(b)) if a != b => {
            json_in(a).zip(json_in(b)).is_some_and(|(a, b)| same_but_for_floats(&a, &b))
        }
        _ => a == b,
    }
}

impl LongDecimals {
    /// Replaces each long decimal in `value` with a float of its own.
    fn move_in(&mut self, value: &mut Value) {
        match value {
            Value::Number(number) if is_long(number) => *value = self.stand_in_for(number).into(),
            Value::String(text) => {
                if let Some(mut inner) = json_in(text).filter(has_a_long_decimal) {
                    self.move_in(&mut inner);
                    *text = inner.to_string();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.move_in(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.move_in(member)),
            _ => {}
        }
    }

    fn stand_in_for(&mut self, number: &Number) -> f64 {
        *self.stand_ins.entry(number.to_string()).or_insert_with(|| {
            let bits = numbers::nearest_float(number).to_bits();
            self.by_float.entry(bits).or_default().push(number.clone());
            let mut stand_in = bits + 1 + self.by_stand_in.len() as u64;
            while self.by_stand_in.contains_key(&stand_in) {
                stand_in += 1;
            }
            self.by_stand_in.insert(stand_in, number.clone());
            f64::from_bits(stand_in)
        })
    }

    /// `second` is what the second run has in the same place. Returns whether anything changed.
    fn restore(&self, value: &mut Value, second: Option<&Value>) -> Result<bool, CodeError> {
        let mut has_changed = false;
        match value {
            Value::Number(number) if number.is_f64() => {
                if let Some(original) = self.original_of(number, second.and_then(Value::as_f64))? {
                    *number = original.clone();
                    has_changed = true;
                }
            }
            // The script wrote it with `json.dumps`.
            Value::String(text) => {
                let second = second.and_then(Value::as_str).and_then(json_in);
                if let Some(mut inner) = json_in(text)
                    && self.restore(&mut inner, second.as_ref())?
                {
                    *text = inner.to_string();
                    has_changed = true;
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    has_changed |= self.restore(item, second.and_then(|second| second.get(index)))?;
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    has_changed |= self.restore(member, second.and_then(|second| second.get(name)))?;
                }
            }
            _ => {}
        }
        Ok(has_changed)
    }

    fn original_of(&self, number: &Number, second: Option<f64>) -> Result<Option<&Number>, CodeError> {
        let bits = numbers::nearest_float(number).to_bits();
        // A number that is still long was never a float: it is in a text that the script handed on.
        if is_long(number) {
            return Ok(None);
        }
        let Some(candidates) = self.by_float.get(&bits) else { return Ok(None) };
        match (second, &candidates[..]) {
            (Some(second), _) => {
                let moved = self.by_stand_in.get(&second.to_bits());
                Ok(moved.filter(|original| numbers::nearest_float(original).to_bits() == bits))
            }
            (None, [only]) => Ok(Some(only)),
            (None, _) => Err(CodeError::Failed(format!(
                "Python cannot tell {} from {}, so the result would have wrong digits. Hand them on as text.",
                candidates[0], candidates[1]
            ))),
        }
    }
}
