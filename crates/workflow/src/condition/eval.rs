//! Walks a condition's tree.

use ruff_python_ast::{BoolOp, UnaryOp};
use serde_json::Value;

use super::object::{Number, Py};
use super::parse::Node;
use super::{Raised, builtins, methods, operators};
use crate::State;

pub(super) fn eval<'s>(node: &'s Node, state: &'s dyn State) -> Result<Py<'s>, Raised> {
    let one = |node| eval(node, state);
    let all = |nodes: &'s [Node]| nodes.iter().map(one).collect::<Result<Vec<_>, _>>();
    let state_key = |key: &str| state.get(key).map_or(Py::None, Py::from);
    Ok(match node {
        Node::None => Py::None,
        Node::Bool(truth) => Py::Bool(*truth),
        Node::Int(int) => Py::Int(*int),
        Node::Float(float) => Py::Float(*float),
        Node::Str(text) => Py::Str(text.into()),
        Node::State => Py::Dict(state.entries().into_iter().map(|(k, v)| (Py::Str(k.into()), v.into())).collect()),
        Node::List(items) => Py::List(all(items)?),
        Node::Tuple(items) => Py::Tuple(all(items)?),
        Node::Set(items) => Py::set(all(items)?)?,
        Node::Dict(pairs) => {
            Py::dict(pairs.iter().map(|(k, v)| Ok((one(k)?, one(v)?))).collect::<Result<Vec<_>, Raised>>()?)?
        }
        Node::Attribute(owner, key) if matches!(**owner, Node::State) => state_key(key),
        Node::Attribute(owner, key) => {
            let owner = one(owner)?;
            let no_object = |_| format!("AttributeError: '{}' object has no attribute '{key}'", owner.type_name());
            owner.lookup(&Py::Str(key.into())).map_err(no_object)?.unwrap_or(Py::None)
        }
        Node::Index(parts) => match &**parts {
            [Node::State, key] => state_key(one(key)?.text()?),
            [owner, key] => index(one(owner)?, &one(key)?)?,
        },
        Node::Slice(parts) => slice(one(&parts[0])?, [one(&parts[1])?, one(&parts[2])?, one(&parts[3])?])?,
        Node::Unary(UnaryOp::Not, operand) => Py::Bool(!one(operand)?.is_true()),
        Node::Unary(op, operand) => {
            let operand = one(operand)?;
            let sign = if *op == UnaryOp::USub { -1i8 } else { 1 };
            match operand.number() {
                Some(Number::Int(int)) => operators::int_result(int.checked_mul(sign.into()))?,
                Some(Number::Float(float)) => Py::Float(float * f64::from(sign)),
                None => return operand.type_error("takes no sign"),
            }
        }
        Node::Binary(op, operands) => operators::arithmetic(*op, one(&operands[0])?, one(&operands[1])?)?,
        Node::Logic(op, operands) => {
            let mut last = Py::None;
            for operand in operands {
                last = one(operand)?;
                if last.is_true() == (*op == BoolOp::Or) {
                    break;
                }
            }
            last
        }
        Node::Compare(first, chain) => {
            let mut left = one(first)?;
            for (op, right) in chain {
                let right = one(right)?;
                if !operators::compare(*op, &left, &right)? {
                    return Ok(Py::Bool(false));
                }
                left = right;
            }
            Py::Bool(true)
        }
        Node::If(parts) => one(&parts[if one(&parts[0])?.is_true() { 1 } else { 2 }])?,
        Node::Function(name, arguments) => builtins::call(name, all(arguments)?)?,
        Node::Method(owner, name, arguments) => methods::call(one(owner)?, name, &all(arguments)?)?,
    })
}

fn index<'s>(owner: Py<'s>, key: &Py<'s>) -> Result<Py<'s>, Raised> {
    let position = |len: usize| {
        let index = key.integer()?;
        let index = if index < 0 { index + len as i128 } else { index };
        let index = usize::try_from(index).ok().filter(|index| *index < len);
        index.ok_or_else(|| format!("IndexError: {} index out of range", owner.type_name()))
    };
    match &owner {
        Py::Stored(Value::Array(items)) => Ok((&items[position(items.len())?]).into()),
        Py::List(items) | Py::Tuple(items) => Ok(items[position(items.len())?].clone()),
        Py::Str(text) => Ok(text.chars().skip(position(text.chars().count())?).take(1).collect::<String>().into()),
        // The state's own objects give None for a missing key, as they do after a dot.
        Py::Stored(_) => Ok(owner.lookup(key)?.unwrap_or(Py::None)),
        Py::Dict(_) => owner.lookup(key)?.ok_or_else(|| format!("KeyError: {}", key.repr())),
        other => other.type_error("is not subscriptable"),
    }
}

fn slice<'s>(owner: Py<'s>, bounds: [Py<'s>; 3]) -> Result<Py<'s>, Raised> {
    fn pick<T: Clone>(items: &[T], bounds: &[Py<'_>; 3]) -> Result<Vec<T>, Raised> {
        Ok(slice_positions(items.len(), bounds)?.map(|at| items[at].clone()).collect())
    }
    match owner.open() {
        Py::List(items) => pick(&items, &bounds).map(Py::List),
        Py::Tuple(items) => pick(&items, &bounds).map(Py::Tuple),
        Py::Str(text) => Ok(String::from_iter(pick(&text.chars().collect::<Vec<_>>(), &bounds)?).into()),
        other => other.type_error("cannot be sliced"),
    }
}

fn slice_positions(len: usize, [start, stop, step]: &[Py<'_>; 3]) -> Result<impl Iterator<Item = usize>, Raised> {
    let len = len as i128;
    let step = if matches!(step, Py::None) { 1 } else { step.integer()? };
    if step == 0 {
        return Err("ValueError: slice step cannot be zero".into());
    }
    let (lowest, highest) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let bound = |bound: &Py<'_>, absent| match bound {
        Py::None => Ok(absent),
        given => given.integer().map(|at| if at < 0 { at + len } else { at }.clamp(lowest, highest)),
    };
    let start = bound(start, if step > 0 { lowest } else { highest })?;
    let stop = bound(stop, if step > 0 { highest } else { lowest })?;
    let positions = std::iter::successors(Some(start), move |at| at.checked_add(step));
    Ok(positions.take_while(move |at| if step > 0 { *at < stop } else { *at > stop }).map(|at| at as usize))
}
