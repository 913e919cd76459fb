//! Works out the value of an expression.
//!
//! A missing value is the engine's undefined one, and what is made from it is missing too. So `default` can come at the
//! end of any chain, and what remains missing is the tag's to deal with.

use std::sync::Arc;

use minijinja::Value;
use serde_json::Value as Json;
use synapse_base::json;

use super::engine::{self, Arguments, Operator};
use super::expression::{Call, Comparison, Expression};
use super::filters::Filters;
use super::held::{Held, for_calculation};
use super::meter::{Meter, check_length};
use super::{Missing, Why, writing};
use crate::State;
use crate::text::parse_json;
use crate::work::{A_TEMPLATE_PART, PARSED_BYTE};

pub(super) struct Evaluator<'t> {
    pub(super) state: &'t dyn State,
    pub(super) missing: Missing,
    pub(super) meter: Arc<Meter>,
    /// The innermost come last.
    pub(super) variables: Vec<(&'t str, Value)>,
    /// Whether a field that was left out of a form is empty text. Otherwise it is missing.
    pub(super) left_out_is_empty: bool,
    is_testing: bool,
}

impl<'t> Evaluator<'t> {
    pub(super) fn new(state: &'t dyn State, missing: Missing) -> Self {
        let meter = Arc::new(Meter::up_to(state.work_for_a_template()));
        Self { state, missing, meter, variables: Vec::new(), left_out_is_empty: false, is_testing: false }
    }

    pub(super) fn holds(&mut self, test: &Expression) -> Result<bool, Why> {
        let was_testing = std::mem::replace(&mut self.is_testing, true);
        let value = self.value(test);
        self.is_testing = was_testing;
        Ok(value?.is_true())
    }

    pub(super) fn value(&mut self, expression: &Expression) -> Result<Value, Why> {
        let value = self.work_out(expression);
        // If the meter ran out on the way, values seemed to be missing. That comes before any other outcome.
        self.meter.spend(A_TEMPLATE_PART)?;
        value
    }

    fn work_out(&mut self, expression: &Expression) -> Result<Value, Why> {
        match expression {
            Expression::Constant(value) => Ok(value.clone()),
            Expression::Variable(name) => self.variable(name),
            Expression::WholeState => self.whole_state(),
            Expression::Key(key, hops) => self.key(key, hops),
            Expression::Within(start, hops) => {
                let start = self.value(start)?;
                self.follow(start, hops, None)
            }
            Expression::List(items) => {
                let list = self.all(items)?.into();
                self.meter.weigh([&list]).map(|_| list)
            }
            Expression::Object(members) => self.object(members),
            Expression::Not(test) => Ok((!self.holds(test)?).into()),
            Expression::And(pair) | Expression::Or(pair) => {
                let first = self.value(&pair[0])?;
                let decides = first.is_true() == matches!(expression, Expression::Or(_));
                if decides { Ok(first) } else { self.value(&pair[1]) }
            }
            Expression::Choice(parts) => {
                let [test, yes, no] = &**parts;
                if self.holds(test)? { self.value(yes) } else { self.value(no) }
            }
            Expression::Joined(pair) => {
                let pair = self.all(&**pair)?.into();
                self.filters().apply("join", pair, &Arguments::of(Vec::new()))
            }
            Expression::Compare(first, links) => self.chain(first, links),
            Expression::Operate(operator, operands) => {
                let operands = self.all(operands)?;
                self.operate(*operator, &operands)
            }
            Expression::Filter(call) => {
                let (subject, arguments) = self.operands(call)?;
                self.filters().apply(&call.name, subject, &arguments)
            }
            Expression::Method(call) => {
                let (subject, arguments) = self.operands(call)?;
                self.filters().call_method(&call.name, subject, &arguments)
            }
            Expression::Test(call) => {
                let (subject, arguments) = self.operands(call)?;
                self.meter.weigh(arguments.all().chain([&subject]))?;
                engine::test(&call.name, &subject, &arguments, &self.meter)
            }
            Expression::Range(arguments) => {
                let arguments = self.arguments(arguments)?;
                if self.meter.weigh(arguments.all())?.has_gaps {
                    return Ok(Value::UNDEFINED);
                }
                engine::range(&arguments, &self.meter)
            }
        }
    }

    fn filters(&self) -> Filters<'_> {
        Filters { meter: &self.meter, missing_is_empty: self.is_testing || self.missing == Missing::Empty }
    }

    fn all(&mut self, expressions: &[Expression]) -> Result<Vec<Value>, Why> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    fn operands(&mut self, call: &Call) -> Result<(Value, Arguments<Value>), Why> {
        Ok((self.value(&call.subject)?, self.arguments(&call.arguments)?))
    }

    fn arguments(&mut self, arguments: &Arguments<Expression>) -> Result<Arguments<Value>, Why> {
        let positional = self.all(&arguments.positional)?;
        let named = arguments.named.iter().map(|(name, value)| Ok((name.clone(), self.value(value)?)));
        Ok(Arguments { positional, named: named.collect::<Result<_, Why>>()? })
    }

    /// A variable has no value if its `set` was in a branch that was not taken.
    fn variable(&self, name: &str) -> Result<Value, Why> {
        self.meter.spend_on_each(self.variables.len(), name.len())?;
        let found = self.variables.iter().rfind(|(known, _)| *known == name);
        Ok(found.map(|(_, value)| value.clone()).unwrap_or_default())
    }

    fn object(&mut self, members: &[(Expression, Expression)]) -> Result<Value, Why> {
        let mut pairs = Vec::new();
        for (name, member) in members {
            let pair = [self.value(name)?, self.value(member)?];
            if self.meter.weigh(&pair)?.has_gaps {
                return Ok(Value::UNDEFINED);
            }
            let [name, member] = pair;
            pairs.push((name, member));
        }
        Ok(Value::from_pairs(pairs))
    }

    fn whole_state(&self) -> Result<Value, Why> {
        let entry = |(key, json): (&str, &Json)| {
            self.meter.spend(A_TEMPLATE_PART + key.len())?;
            let shared = self.state.shared(key).map_or_else(|| self.copy_of(json), Ok)?;
            Ok((key.to_owned(), Held::root(shared, &self.meter).into_value()))
        };
        Ok(Value::from_pairs(self.state.entries().into_iter().map(entry).collect::<Result<Vec<_>, Why>>()?))
    }

    fn copy_of(&self, json: &Json) -> Result<Arc<Json>, Why> {
        self.meter.spend(json::byte_size(json))?;
        Ok(Arc::new(json.clone()))
    }

    fn key(&mut self, key: &str, hops: &[Expression]) -> Result<Value, Why> {
        self.meter.spend(A_TEMPLATE_PART + key.len())?;
        let (root, key) = match (self.state.shared(key), self.state.get(key)) {
            (Some(shared), _) => (shared, Some(key)),
            (None, Some(json)) => (self.copy_of(json)?, None),
            (None, None) => return Ok(Value::UNDEFINED),
        };
        self.follow(Value::from_dyn_object(Held::root(root, &self.meter)), hops, key)
    }

    /// Copies nothing on the way. `key` is given if `start` is the state's own value of that key.
    fn follow(&mut self, start: Value, hops: &[Expression], key: Option<&str>) -> Result<Value, Why> {
        let mut value = start;
        for hop in hops {
            let name = self.value(hop)?;
            value = self.hop(&value, &name, key)?;
        }
        Ok(Held::of(&value).map_or(value, Held::into_value))
    }

    /// A text that holds a JSON object is looked into too, as a model's reply often is one.
    fn hop(&self, from: &Value, name: &Value, key: Option<&str>) -> Result<Value, Why> {
        self.meter.weigh([name])?;
        let child = |held: Arc<Held>| held.child(name).map(Value::from_dyn_object).unwrap_or_default();
        let held = Held::of(from);
        if self.left_out_is_empty
            && let Some(form) = held.as_ref().and_then(|held| held.json().as_object())
            && name.as_str().is_some_and(|field| self.state.is_left_out(form, field))
        {
            return Ok("".into());
        }
        let text = held.as_ref().map_or(from.as_str(), |held| held.json().as_str());
        let Some(text) = text else {
            return held
                .map_or_else(|| self.meter.keep(from.get_item(name).unwrap_or_default()), |held| Ok(child(held)));
        };
        let inner = match key.filter(|_| held.is_some()) {
            Some(key) => self.state.json_in(key, text),
            None => self.meter.spend_on_each(text.len(), PARSED_BYTE).map(|()| parse_json(text).map(Arc::new))?,
        };
        match inner.filter(|inner| inner.is_object()) {
            Some(inner) => Ok(child(Held::root(inner, &self.meter))),
            None => self.meter.spend(text.len()).map(|()| Value::from(text).get_item(name).unwrap_or_default()),
        }
    }

    fn chain(&mut self, first: &Expression, links: &[(Comparison, Expression)]) -> Result<Value, Why> {
        let mut left = for_calculation(self.value(first)?);
        for (comparison, right) in links {
            let right = for_calculation(self.value(right)?);
            let outcome = self.compare(*comparison, &left, &right)?;
            if !outcome.is_true() {
                return Ok(outcome);
            }
            left = right;
        }
        Ok(true.into())
    }

    fn compare(&self, comparison: Comparison, a: &Value, b: &Value) -> Result<Value, Why> {
        self.meter.weigh([a, b])?;
        let is_missing = a.is_undefined() || b.is_undefined();
        let is_in = || -> Result<bool, Why> {
            Ok(!is_missing && engine::operate(Operator::In, &[a.clone(), b.clone()], &self.meter)?.is_true())
        };
        Ok(Value::from(match comparison {
            Comparison::Equal => a == b,
            Comparison::NotEqual => a != b,
            Comparison::In => is_in()?,
            Comparison::NotIn => !is_in()?,
            // A misspelt amount must not count as a small one in what is sent to another system.
            Comparison::Order(_) if is_missing && self.missing != Missing::Refused => return Ok(Value::UNDEFINED),
            Comparison::Order(holds) => holds(engine::order(a, b)?),
        }))
    }

    fn operate(&self, operator: Operator, operands: &[Value]) -> Result<Value, Why> {
        let weight = self.meter.weigh(operands)?;
        if operands.iter().any(Value::is_undefined) {
            return Ok(Value::UNDEFINED);
        }
        match (operator, operands) {
            (Operator::Remainder, [form, value]) if form.as_str().is_some() => {
                return self.filters().apply("format", form.clone(), &Arguments::of(vec![value.clone()]));
            }
            (Operator::Divide | Operator::DivideDown | Operator::Remainder, [_, by]) if *by == Value::from(0) => {
                return Err("it divides by zero".into());
            }
            // The engine would overflow when it negates this.
            (Operator::Slice, [.., step]) if step.as_i64() == Some(i64::MIN) => {
                return Err("the slice's step is too large".into());
            }
            (Operator::Multiply, [a, b]) => {
                let (repeated, times) = if a.len().is_some() { (a, b) } else { (b, a) };
                if repeated.len().is_some() && times.is_integer() && *times > Value::from(0) {
                    let times = times.as_usize().unwrap_or(usize::MAX);
                    match repeated.as_str() {
                        Some(text) => _ = check_length(text.len().max(1).saturating_mul(times))?,
                        None => self.meter.spend_on_each(times, weight.units)?,
                    }
                }
            }
            _ => {}
        }
        engine::operate(operator, operands, &self.meter)
    }

    /// Returns `None` if the value is missing, or something in it is.
    pub(super) fn text(&mut self, expression: &Expression) -> Result<Option<String>, Why> {
        self.whole(expression)?.map(|value| writing::text(&value, &self.meter)).transpose()
    }

    pub(super) fn json(&mut self, expression: &Expression) -> Result<Option<Json>, Why> {
        self.whole(expression)?.map(|value| writing::to_json(&value, &self.meter)).transpose()
    }

    fn whole(&mut self, expression: &Expression) -> Result<Option<Value>, Why> {
        let value = self.value(expression)?;
        Ok((!self.meter.weigh([&value])?.has_gaps).then_some(value))
    }
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        self.state.count_work(self.meter.spent());
    }
}
