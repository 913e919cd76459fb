//! Walks a script's syntax tree, and finds its accesses to the state.

use std::collections::{BTreeSet, HashMap};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{CmpOp, Expr, ExprCall, ExprCompare, InterpolatedStringElement, Number, Operator, Stmt, UnaryOp};
use ruff_text_size::Ranged;
use serde_json::Value;

use super::Chain;
use super::access::{Access, Hop, Operand};
use super::names::{Names, REFLECTIVE};
use crate::format::form::APPROVE;

const STATE: &str = "state";
/// An access is followed no further than this. What it has reached by then counts as read whole.
const MOST_HOPS: usize = 16;

#[derive(Default)]
pub(super) struct Found {
    pub(super) accesses: Vec<Access>,
    /// The keys that the script sets in its own copy of the state.
    pub(super) assigned_keys: BTreeSet<String>,
    pub(super) inspected_keys: BTreeSet<String>,
    pub(super) shown_chains: BTreeSet<Chain>,
    pub(super) loose_fields: BTreeSet<String>,
    /// A yes or no may be read from a larger expression, as in `(state.answer or {}).get('approve')`.
    pub(super) mentions_approve: bool,
    /// `f"{x=}"` shows a piece of the source, so that source must not be edited.
    pub(super) shows_its_source: bool,
}

pub(super) fn find(body: &[Stmt]) -> Found {
    let mut finder = Finder { names: Names::of(body), named: HashMap::new(), found: Found::default() };
    for (name, value) in finder.names.assigned_once().collect::<Vec<_>>() {
        if let Some(operand) = finder.operand(value, MOST_HOPS).filter(|operand| operand.size() <= MOST_HOPS) {
            finder.named.insert(name, operand);
        }
    }
    if finder.names.binds(STATE) {
        // The name may then stand for something else, so nothing is known.
        finder.found.accesses.push(Access::default());
    }
    finder.visit_body(body);
    finder.found
}

struct Finder<'a> {
    names: Names<'a>,
    /// What each name stands for that is assigned once, as in `items = state["items"]`.
    named: HashMap<&'a str, Operand>,
    found: Found,
}

impl<'a> Finder<'a> {
    /// Returns the access that the whole of `expr` is.
    fn access(&self, expr: &Expr, hops_left: usize) -> Option<Access> {
        let hops_left = hops_left.checked_sub(1)?;
        let access = |expr| self.access(expr, hops_left);
        let operand = |expr| self.operand(expr, hops_left);
        let bound = |bound: &Option<Box<Expr>>| match bound {
            Some(bound) => self.operand(bound, hops_left),
            None => Some(Operand::Constant(Value::Null)),
        };
        match expr {
            Expr::Name(name) if name.id == STATE => Some(Access::default()),
            Expr::Name(name) if name.ctx.is_load() => match self.named.get(name.id.as_str())? {
                Operand::Read(access) => Some(access.clone()),
                _ => None,
            },
            Expr::Attribute(dot) if dot.ctx.is_load() => {
                let owner = access(&dot.value).filter(|_| takes_dots(&dot.value))?;
                Some(owner.then(Hop::Get(Operand::Constant(dot.attr.as_str().into()))))
            }
            Expr::Subscript(subscript) if subscript.ctx.is_load() => {
                let owner = access(&subscript.value)?;
                let place = subscript.slice.range().into();
                Some(owner.then(match &*subscript.slice {
                    Expr::Slice(slice) if slice.step.is_none() => {
                        Hop::Slice { start: bound(&slice.lower)?, stop: bound(&slice.upper)?, place }
                    }
                    key => Hop::Index { key: operand(key)?, place },
                }))
            }
            Expr::Call(call) => match self.known_call(call)? {
                KnownCall::Get { owner, key } => Some(access(owner)?.then(Hop::Get(operand(key)?))),
                KnownCall::Loads(text) => Some(access(text)?.then(Hop::Loads)),
                KnownCall::Length(value) => Some(access(value)?.then(Hop::Length { place: call.range().into() })),
            },
            Expr::Compare(test) => {
                let container = container_in(test)?;
                Some(access(container)?.then(Hop::Contains(operand(&test.left)?)))
            }
            _ => None,
        }
    }

    fn operand(&self, expr: &Expr, hops_left: usize) -> Option<Operand> {
        let hops_left = hops_left.checked_sub(1)?;
        let boxed = |expr| self.operand(expr, hops_left).map(Box::new);
        match expr {
            Expr::StringLiteral(text) => Some(Operand::Constant(text.value.to_str().into())),
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Int(int) => Some(Operand::Constant(int.as_i64()?.into())),
                _ => None,
            },
            Expr::UnaryOp(negated) if negated.op == UnaryOp::USub => {
                let zero = Box::new(Operand::Constant(0.into()));
                Some(Operand::Arithmetic { op: Operator::Sub, left: zero, right: boxed(&negated.operand)? })
            }
            Expr::BinOp(binary) => {
                Some(Operand::Arithmetic { op: binary.op, left: boxed(&binary.left)?, right: boxed(&binary.right)? })
            }
            Expr::Name(name) if name.id != STATE => self.named.get(name.id.as_str()).cloned(),
            _ => self.access(expr, hops_left).map(Operand::Read),
        }
    }

    fn known_call<'e>(&self, call: &'e ExprCall) -> Option<KnownCall<'e>> {
        let is_builtin =
            |expr: &Expr, name| expr.as_name_expr().is_some_and(|found| found.id == name) && !self.names.binds(name);
        if !call.arguments.keywords.is_empty() {
            return None;
        }
        match (&*call.func, &call.arguments.args[..]) {
            (Expr::Attribute(dot), [key] | [key, _]) if dot.attr.as_str() == "get" => {
                Some(KnownCall::Get { owner: &dot.value, key })
            }
            (Expr::Attribute(dot), [text]) if dot.attr.as_str() == "loads" && is_builtin(&dot.value, "json") => {
                Some(KnownCall::Loads(text))
            }
            (function, [value]) if is_builtin(function, "len") => Some(KnownCall::Length(value)),
            _ => None,
        }
    }

    /// Visits the keys, the bounds and the defaults within an access, because the code reads those too.
    fn visit_operands(&mut self, access: &'a Expr) {
        match access {
            Expr::Attribute(dot) => self.visit_operands(&dot.value),
            Expr::Subscript(subscript) => {
                self.visit_operands(&subscript.value);
                self.visit_expr(&subscript.slice);
            }
            Expr::Call(call) => match self.known_call(call) {
                Some(KnownCall::Get { owner, .. }) => {
                    self.visit_operands(owner);
                    self.visit_arguments(&call.arguments);
                }
                Some(KnownCall::Loads(inner) | KnownCall::Length(inner)) => self.visit_operands(inner),
                None => {}
            },
            Expr::Compare(test) => {
                self.visit_operands(&test.comparators[0]);
                self.visit_expr(&test.left);
            }
            _ => {}
        }
    }

    fn note_access(&mut self, access: Access) {
        if let Some(key) = access.key()
            && matches!(access.0[..], [Hop::Contains(_)] | [_, Hop::Get(_) | Hop::Index { .. } | Hop::Slice { .. }, ..])
        {
            self.found.inspected_keys.insert(key.to_owned());
        }
        self.found.accesses.push(access);
    }

    fn note_inspected(&mut self, expr: &Expr) {
        if let Some(key) = self.access(expr, MOST_HOPS).as_ref().and_then(Access::key) {
            self.found.inspected_keys.insert(key.to_owned());
        }
    }

    /// Notes the values that `expr` writes out whole: those in a dict, and what `str` or `json.dumps` is given.
    fn note_shown(&mut self, expr: &Expr) {
        let values = match expr {
            Expr::Dict(dict) => dict.iter_values().collect(),
            Expr::Call(call) if makes_text(&call.func) => call.arguments.args.iter().collect(),
            _ => Vec::new(),
        };
        for value in values {
            let access = self.access(value, MOST_HOPS).filter(Access::hands_over_a_value);
            self.found.shown_chains.extend(access.and_then(|access| access.chain()));
        }
    }

    /// Notes the field that `expr` reads, if it reads one. `expr` is no access.
    fn note_loose_field(&mut self, expr: &Expr) {
        let key = match expr {
            Expr::Attribute(dot) if dot.ctx.is_load() => {
                self.found.loose_fields.insert(dot.attr.to_string());
                return;
            }
            Expr::Subscript(subscript) if subscript.ctx.is_load() => &*subscript.slice,
            Expr::Call(call) if let Some(KnownCall::Get { key, .. }) = self.known_call(call) => key,
            _ => return,
        };
        if let Some(Operand::Constant(Value::String(field))) = self.operand(key, MOST_HOPS) {
            self.found.loose_fields.insert(field);
        }
    }

    /// Notes `state.key = …`, which changes that key and no other.
    fn note_assigned(&mut self, key: &str) {
        self.found.assigned_keys.insert(key.to_owned());
        self.note_access(Access::default().then(Hop::Get(Operand::Constant(key.into()))));
    }
}

impl<'a> Visitor<'a> for Finder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Stmt::Assign(assign) = statement
            && let [Expr::Name(name)] = &assign.targets[..]
            && let Some(Operand::Read(access)) = self.named.get(name.id.as_str())
        {
            // A name for the state itself reads nothing yet.
            if !access.0.is_empty() {
                self.note_access(access.clone().then(Hop::Named));
            }
            return self.visit_operands(&assign.value);
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        if let Some(access) = self.access(expr, MOST_HOPS) {
            self.note_access(access);
            return self.visit_operands(expr);
        }
        self.note_shown(expr);
        self.note_loose_field(expr);
        match expr {
            // A dot that is called is a method, and no key.
            Expr::Call(call) if let Expr::Attribute(method) = &*call.func => {
                self.note_inspected(&method.value);
                self.visit_expr(&method.value);
                return self.visit_arguments(&call.arguments);
            }
            Expr::Attribute(dot) if is_state(&dot.value) => return self.note_assigned(&dot.attr),
            Expr::Attribute(dot) => {
                self.found.mentions_approve |= dot.attr.as_str() == APPROVE;
                self.note_inspected(&dot.value);
            }
            Expr::Subscript(subscript) => match &*subscript.slice {
                Expr::StringLiteral(key) if is_state(&subscript.value) => {
                    return self.note_assigned(key.value.to_str());
                }
                _ => self.note_inspected(&subscript.value),
            },
            Expr::Compare(test) => {
                let sides = || std::iter::once(&*test.left).chain(&test.comparators);
                if sides().any(Expr::is_none_literal_expr) || matches!(test.ops[0], CmpOp::Is | CmpOp::IsNot) {
                    sides().for_each(|side| self.note_inspected(side));
                }
            }
            Expr::Name(name) if REFLECTIVE.contains(&name.id.as_str()) && !self.names.binds(&name.id) => {
                self.note_access(Access::default());
            }
            Expr::StringLiteral(text) => self.found.mentions_approve |= text.value.to_str() == APPROVE,
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }

    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        self.found.shows_its_source |= element.as_interpolation().is_some_and(|field| field.debug_text.is_some());
        visitor::walk_interpolated_string_element(self, element);
    }
}

enum KnownCall<'e> {
    Get { owner: &'e Expr, key: &'e Expr },
    Loads(&'e Expr),
    Length(&'e Expr),
}

fn is_state(expr: &Expr) -> bool {
    expr.as_name_expr().is_some_and(|name| name.id == STATE)
}

fn makes_text(function: &Expr) -> bool {
    function.as_name_expr().is_some_and(|name| name.id == "str")
        || function.as_attribute_expr().is_some_and(|dot| dot.attr.as_str() == "dumps")
}

/// A dot reads a key only in a row of dots and brackets that begins with the word `state`.
fn takes_dots(expr: &Expr) -> bool {
    match expr {
        Expr::Attribute(dot) => takes_dots(&dot.value),
        Expr::Subscript(subscript) => takes_dots(&subscript.value),
        _ => is_state(expr),
    }
}

/// Returns the right side of `key in container`.
fn container_in(test: &ExprCompare) -> Option<&Expr> {
    matches!(test.ops[..], [CmpOp::In | CmpOp::NotIn]).then(|| &test.comparators[0])
}
