//! Walks a condition's tree.

use ruff_python_ast::{BoolOp, CmpOp, UnaryOp};
use serde_json::Value;

use super::meter::Meter;
use super::object::{Number, Py};
use super::parse::Node;
use super::{Raised, builtins, methods, operators};
use crate::State;

pub(super) fn eval<'s>(node: &'s Node, state: &'s dyn State, meter: &Meter) -> Result<Py<'s>, Raised> {
    let one = |node: &'s Node| eval(node, state, meter);
    let all = |nodes: &'s [Node]| nodes.iter().map(one).collect::<Result<Vec<_>, _>>();
    let state_key = |key: &str| state.get(key).map_or(Py::None, Py::from);
    meter.spend_on_items(1)?;
    Ok(match node {
        Node::None => Py::None,
        Node::Bool(truth) => Py::Bool(*truth),
        Node::Int(int) => Py::Int(*int),
        Node::Float(float) => Py::Float(*float),
        Node::Str(text) => Py::Str(text.into()),
        Node::State => whole_state(state, meter)?,
        Node::List(items) => Py::List(all(items)?),
        Node::Tuple(items) => Py::Tuple(all(items)?),
        Node::Set(items) => Py::set(all(items)?, meter)?,
        Node::Dict(pairs) => dict(pairs, state, meter)?,
        // One key is looked up without building the whole state.
        Node::Attribute(owner, key) if matches!(**owner, Node::State) => state_key(key),
        Node::Index { owner, key } if matches!(**owner, Node::State) => state_key(one(key)?.text()?),
        Node::Attribute(owner, key) => attribute(&one(owner)?, key, meter)?,
        Node::Index { owner, key } => index(one(owner)?, &one(key)?, meter)?,
        Node::Slice { sequence, start, stop, step } => {
            slice(one(sequence)?, &Bounds { start: one(start)?, stop: one(stop)?, step: one(step)? }, meter)?
        }
        Node::Unary(op, operand) => unary(*op, &one(operand)?)?,
        Node::Binary { op, left, right } => operators::arithmetic(*op, one(left)?, one(right)?, meter)?,
        Node::Logic(op, operands) => logic(*op, operands, state, meter)?,
        Node::Compare(first, chain) => Py::Bool(comparisons_hold(one(first)?, chain, state, meter)?),
        Node::If { test, if_true, if_false } => one(if one(test)?.is_true() { if_true } else { if_false })?,
        Node::Function(name, arguments) => builtins::call(name, all(arguments)?, meter)?,
        Node::Method(owner, name, arguments) => methods::call(one(owner)?, name, &all(arguments)?, meter)?,
    })
}

fn whole_state<'s>(state: &'s dyn State, meter: &Meter) -> Result<Py<'s>, Raised> {
    let entries = state.entries();
    meter.spend_on_items(entries.len())?;
    Ok(Py::Dict(entries.into_iter().map(|(key, value)| (Py::Str(key.into()), value.into())).collect()))
}

fn dict<'s>(pairs: &'s [(Node, Node)], state: &'s dyn State, meter: &Meter) -> Result<Py<'s>, Raised> {
    let mut evaluated = Vec::new();
    for (key, value) in pairs {
        evaluated.push((eval(key, state, meter)?, eval(value, state, meter)?));
    }
    Py::dict(evaluated, meter)
}

/// A dot reads a key of a dict, and gives None if the key is missing.
fn attribute<'s>(owner: &Py<'s>, key: &'s str, meter: &Meter) -> Result<Py<'s>, Raised> {
    match owner.type_name() {
        "dict" => Ok(owner.lookup(&Py::Str(key.into()), meter)?.unwrap_or(Py::None)),
        other => Err(format!("AttributeError: '{other}' object has no attribute '{key}'")),
    }
}

fn unary<'s>(op: UnaryOp, operand: &Py<'s>) -> Result<Py<'s>, Raised> {
    if op == UnaryOp::Not {
        return Ok(Py::Bool(!operand.is_true()));
    }
    let sign: i8 = if op == UnaryOp::USub { -1 } else { 1 };
    match operand.number() {
        Some(Number::Int(int)) => operators::int_result(int.checked_mul(sign.into())),
        Some(Number::Float(float)) => Ok(Py::Float(float * f64::from(sign))),
        None => operand.type_error("takes no sign"),
    }
}

/// As in Python, `and` and `or` give the operand that decides them, and evaluate none after it.
fn logic<'s>(op: BoolOp, operands: &'s [Node], state: &'s dyn State, meter: &Meter) -> Result<Py<'s>, Raised> {
    let deciding_truth = op == BoolOp::Or;
    let mut last = Py::None;
    for operand in operands {
        last = eval(operand, state, meter)?;
        if last.is_true() == deciding_truth {
            break;
        }
    }
    Ok(last)
}

/// Evaluates a chain such as `a < b <= c`, up to the first comparison that is false.
fn comparisons_hold<'s>(
    first: Py<'s>,
    chain: &'s [(CmpOp, Node)],
    state: &'s dyn State,
    meter: &Meter,
) -> Result<bool, Raised> {
    let mut left = first;
    for (op, right) in chain {
        let right = eval(right, state, meter)?;
        if !operators::compare(*op, &left, &right, meter)? {
            return Ok(false);
        }
        left = right;
    }
    Ok(true)
}

fn index<'s>(owner: Py<'s>, key: &Py<'s>, meter: &Meter) -> Result<Py<'s>, Raised> {
    let position = |len: usize| {
        let index = key.integer()?;
        let index = if index < 0 { index + len as i128 } else { index };
        let index = usize::try_from(index).ok().filter(|index| *index < len);
        index.ok_or_else(|| format!("IndexError: {} index out of range", owner.type_name()))
    };
    match &owner {
        Py::Stored(Value::Array(items)) => Ok((&items[position(items.len())?]).into()),
        Py::List(items) | Py::Tuple(items) => Ok(items[position(items.len())?].clone()),
        Py::Str(text) => {
            meter.spend(text.len())?;
            Ok(text.chars().skip(position(text.chars().count())?).take(1).collect::<String>().into())
        }
        // The state's own objects give None for a missing key, as they do after a dot.
        Py::Stored(_) => Ok(owner.lookup(key, meter)?.unwrap_or(Py::None)),
        Py::Dict(_) => owner.lookup(key, meter)?.ok_or_else(|| format!("KeyError: {}", key.repr())),
        other => other.type_error("is not subscriptable"),
    }
}

struct Bounds<'s> {
    start: Py<'s>,
    stop: Py<'s>,
    step: Py<'s>,
}

fn slice<'s>(sequence: Py<'s>, bounds: &Bounds<'_>, meter: &Meter) -> Result<Py<'s>, Raised> {
    match sequence {
        // A pass that takes its share of a long list pays for that share only.
        Py::Stored(Value::Array(items)) => {
            meter.spend_on_items(bounds.positions(items.len() as i128)?.count())?;
            Ok(Py::List(bounds.positions(items.len() as i128)?.map(|at| Py::from(&items[at])).collect()))
        }
        Py::List(items) => bounds.pick(&items).map(Py::List),
        Py::Tuple(items) => bounds.pick(&items).map(Py::Tuple),
        Py::Str(text) => {
            meter.spend(text.len() * size_of::<char>())?;
            let chars: Vec<_> = text.chars().collect();
            Ok(String::from_iter(bounds.pick(&chars)?).into())
        }
        other => other.type_error("cannot be sliced"),
    }
}

impl Bounds<'_> {
    fn pick<T: Clone>(&self, items: &[T]) -> Result<Vec<T>, Raised> {
        Ok(self.positions(items.len() as i128)?.map(|at| items[at].clone()).collect())
    }

    fn positions(&self, len: i128) -> Result<impl Iterator<Item = usize>, Raised> {
        let step = if matches!(self.step, Py::None) { 1 } else { self.step.integer()? };
        if step == 0 {
            return Err("ValueError: slice step cannot be zero".into());
        }
        let is_forward = step > 0;
        // Going backwards, -1 stands for the place before the first item.
        let lowest = if is_forward { 0 } else { -1 };
        let highest = lowest + len;
        let resolve = |bound: &Py<'_>, if_absent: i128| -> Result<i128, Raised> {
            if matches!(bound, Py::None) {
                return Ok(if_absent);
            }
            let given = bound.integer()?;
            let from_start = if given < 0 { given + len } else { given };
            Ok(from_start.clamp(lowest, highest))
        };
        let start = resolve(&self.start, if is_forward { lowest } else { highest })?;
        let stop = resolve(&self.stop, if is_forward { highest } else { lowest })?;
        let positions = std::iter::successors(Some(start), move |at| at.checked_add(step));
        Ok(positions.take_while(move |at| if is_forward { *at < stop } else { *at > stop }).map(|at| at as usize))
    }
}
