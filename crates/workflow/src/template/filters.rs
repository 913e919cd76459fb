//! The filters, tests and methods that a template may use.
//!
//! Most are the engine's, and this pays beforehand for those whose work can grow faster than their input. A few are
//! written here, where the engine would write a value in another way than a tag does, or pass over a missing one.

use minijinja::Value;
use minijinja::value::ValueKind;
use synapse_base::limits::RUN_STATE_BYTES;
use synapse_base::words::{list, quote};

use super::engine::{self, Arguments};
use super::expression::hint;
use super::held::{Held, for_calculation};
use super::meter::{Meter, check_length};
use super::{Why, formats, writing};
use crate::work::{AN_ENGINE_CALL, BUILT_ITEM};

/// These take their subject as text, whatever it is.
const TEXT_FILTERS: &[&str] = &[
    "capitalize",
    "escape",
    "format",
    "indent",
    "lower",
    "replace",
    "split",
    "string",
    "striptags",
    "title",
    "trim",
    "truncate",
    "upper",
    "wordcount",
];

const OTHER_FILTERS: &[&str] = &[
    "abs",
    "batch",
    "default",
    "dictsort",
    "filesizeformat",
    "first",
    "float",
    "groupby",
    "int",
    "items",
    "join",
    "last",
    "length",
    "list",
    "map",
    "max",
    "min",
    "reject",
    "rejectattr",
    "reverse",
    "round",
    "safe",
    "select",
    "selectattr",
    "slice",
    "sort",
    "sum",
    "tojson",
    "unique",
    "urlencode",
];

/// These can take a list in which an item is missing, and so can drop or replace it.
const FILTERS_FOR_GAPS: &[&str] = &["list", "map", "reject", "select"];

const TESTS: &[&str] = &[
    "!=",
    "<",
    "<=",
    "==",
    ">",
    ">=",
    "boolean",
    "defined",
    "divisibleby",
    "eq",
    "equalto",
    "even",
    "false",
    "float",
    "ge",
    "greaterthan",
    "gt",
    "in",
    "integer",
    "iterable",
    "le",
    "lessthan",
    "lower",
    "lt",
    "mapping",
    "ne",
    "none",
    "number",
    "odd",
    "sameas",
    "sequence",
    "string",
    "true",
    "undefined",
    "upper",
];

/// `get` and `join` are made filters when a tag is read.
pub(super) const METHODS: &[&str] = &[
    "capitalize",
    "count",
    "cycle",
    "endswith",
    "find",
    "format",
    "isalpha",
    "isdigit",
    "items",
    "keys",
    "lower",
    "lstrip",
    "replace",
    "rstrip",
    "split",
    "splitlines",
    "startswith",
    "strip",
    "title",
    "upper",
    "values",
];

/// Past this many places, the engine rounds by writing out all of a float's digits.
const CHEAP_PLACES: usize = 20;

/// Returns the filter's one name.
fn known_filter(name: &str) -> Result<&'static str, Why> {
    let name = match name {
        "count" => "length",
        "d" => "default",
        "e" => "escape",
        name => name,
    };
    let all = || TEXT_FILTERS.iter().chain(OTHER_FILTERS).copied();
    all().find(|known| *known == name).ok_or_else(|| format!("there is no filter {}{}", quote(name), hint(name, all())))
}

pub(super) fn check_filter(name: &str) -> Result<(), Why> {
    known_filter(name).map(drop)
}

pub(super) fn check_test(name: &str) -> Result<(), Why> {
    if !TESTS.contains(&name) {
        return Err(format!("there is no test {}{}", quote(name), hint(name, TESTS.iter().copied())));
    }
    Ok(())
}

/// Checks a filter's name, and gives its arguments their names where they are read by name.
pub(super) fn resolve<T>(name: &str, mut arguments: Arguments<T>) -> Result<(&'static str, Arguments<T>), Why> {
    let name = known_filter(name)?;
    let parameters: &[&str] = match name {
        "default" => &["default_value", "boolean"],
        "dictsort" => &["case_sensitive", "by", "reverse"],
        "groupby" => &["attribute", "default", "case_sensitive"],
        "join" => &["d", "attribute"],
        "max" | "min" | "unique" => &["case_sensitive", "attribute"],
        "round" => &["precision", "method"],
        "sort" => &["reverse", "case_sensitive", "attribute"],
        "sum" => &["attribute", "start"],
        "tojson" => &["indent"],
        "truncate" => &["length", "killwords", "end", "leeway"],
        "abs" | "capitalize" | "escape" | "first" | "items" | "last" | "length" | "list" | "lower" | "reverse"
        | "safe" | "string" | "striptags" | "title" | "upper" | "urlencode" | "wordcount" => &[],
        _ => return Ok((name, arguments)),
    };
    let is_known = |(given, _): &(String, T)| parameters.contains(&given.as_str());
    if arguments.positional.len() > parameters.len() || !arguments.named.iter().all(is_known) {
        let taken = if parameters.is_empty() { "no arguments".into() } else { format!("only {}", list(parameters)) };
        return Err(format!("{} takes {taken}", quote(name)));
    }
    arguments.named.extend(parameters.iter().map(ToString::to_string).zip(arguments.positional.drain(..)));
    Ok((name, arguments))
}

pub(super) struct Filters<'m> {
    pub(super) meter: &'m Meter,
    /// What is missing has no length, and is nothing in a joined text. That is so in a test, and for a model.
    pub(super) missing_is_empty: bool,
}

type Given = Arguments<Value>;

impl Filters<'_> {
    /// `name` and `arguments` are as [`resolve`] returned them.
    pub(super) fn apply(&self, name: &str, subject: Value, arguments: &Given) -> Result<Value, Why> {
        let allows_missing = self.missing_is_empty && matches!(name, "length" | "join");
        match name {
            "default" => return Ok(default(subject, arguments)),
            _ if subject.is_undefined() && !allows_missing => return Ok(subject),
            "safe" => return Ok(subject),
            // They do not go through a list, so they do not pay for it.
            "first" | "last" | "length" if subject.as_str().is_none() => return self.call(name, &subject, arguments),
            _ => {}
        }
        let of_arguments = self.meter.weigh(arguments.all())?;
        let allows_gaps = allows_missing || FILTERS_FOR_GAPS.contains(&name);
        if of_arguments.has_gaps || (self.meter.weigh([&subject])?.has_gaps && !allows_gaps) {
            return Ok(Value::UNDEFINED);
        }
        if TEXT_FILTERS.contains(&name) {
            return self.apply_to_text(name, writing::text(&subject, self.meter)?, arguments);
        }
        match name {
            "join" => self.join(&subject, arguments),
            "map" => self.map(&subject, arguments),
            "sum" => self.sum(&subject, arguments),
            "tojson" => {
                let indent = arguments.get("indent").and_then(Value::as_usize);
                self.meter.spend(indent.unwrap_or_default())?;
                self.meter.keep(writing::json_text(&writing::to_json(&subject, self.meter)?, indent)?.into())
            }
            "float" | "int" => {
                self.call(name, &subject.as_str().map_or(subject.clone(), |text| text.trim().into()), arguments)
            }
            "urlencode" if subject.kind() != ValueKind::Map => {
                self.call(name, &writing::text(&subject, self.meter)?.into(), arguments)
            }
            "round" => {
                let is_cheap = |places: &Value| places.as_usize().is_some_and(|places| places <= CHEAP_PLACES);
                if !arguments.get("precision").is_none_or(is_cheap) {
                    self.meter.spend(100 * AN_ENGINE_CALL)?;
                }
                self.call(name, &subject, arguments)
            }
            "dictsort" | "groupby" | "max" | "min" | "sort" => self.order(name, &subject, arguments),
            "reject" | "rejectattr" | "select" | "selectattr" => {
                self.meter.spend_on_each(subject.len().unwrap_or_default(), of_arguments.units)?;
                self.call(name, &self.list_for_calculation(&subject)?, arguments)
            }
            "list" => self.meter.items(&subject).map(Value::from),
            _ => self.call(name, &subject, arguments),
        }
    }

    pub(super) fn call_method(&self, name: &str, subject: Value, arguments: &Given) -> Result<Value, Why> {
        if self.meter.weigh(arguments.all().chain([&subject]))?.has_gaps {
            return Ok(Value::UNDEFINED);
        }
        match (name, subject.as_str()) {
            ("format", Some(form)) => return formats::with_braces(form, arguments, self.meter),
            ("count", None) => {
                self.meter
                    .spend_on_each(subject.len().unwrap_or_default(), self.meter.weigh(arguments.all())?.units)?;
            }
            ("replace", Some(_)) => return self.call(name, &subject, arguments),
            (_, Some(text)) => self.pay_for_text(name, text, arguments)?,
            _ => {}
        }
        engine::method(name, &subject, arguments, self.meter)
    }

    fn call(&self, name: &str, subject: &Value, arguments: &Given) -> Result<Value, Why> {
        engine::filter(name, subject, arguments, self.meter)
            .map_err(|why| format!("{} failed on {}: {why}", quote(name), engine::kind(subject)))
    }

    fn apply_to_text(&self, name: &str, text: String, arguments: &Given) -> Result<Value, Why> {
        self.pay_for_text(name, &text, arguments)?;
        match name {
            "string" => Ok(text.into()),
            "escape" => self.meter.keep(escape(&text).into()),
            "wordcount" => {
                let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
                Ok(words.count().into())
            }
            "format" => formats::with_percent_signs(&text, arguments, self.meter),
            "truncate" if arguments.all().filter_map(Value::as_usize).any(|length| length > RUN_STATE_BYTES) => {
                Ok(text.into())
            }
            _ => self.call(name, &text.into(), arguments),
        }
    }

    /// Pays for the filters and methods that make a list of a text, or compare each character with several.
    fn pay_for_text(&self, name: &str, text: &str, arguments: &Given) -> Result<(), Why> {
        let first = arguments.positional.first().and_then(Value::as_str);
        match (name, first) {
            ("split", Some(separator)) => self.meter.spend_on_each(text.matches(separator).count(), BUILT_ITEM),
            ("split", None) => self.meter.spend_on_each(text.split_whitespace().count(), BUILT_ITEM),
            ("splitlines", _) => self.meter.spend_on_each(text.lines().count(), BUILT_ITEM),
            ("lstrip" | "rstrip" | "strip" | "trim", Some(chars)) => self.meter.spend_on_each(text.len(), chars.len()),
            _ => Ok(()),
        }
    }

    fn join(&self, list: &Value, arguments: &Given) -> Result<Value, Why> {
        let separator = writing::text(&arguments.get("d").cloned().unwrap_or_default(), self.meter)?;
        let mut joined = String::new();
        for (position, item) in self.pick(list, arguments.get("attribute"))?.iter().enumerate() {
            if item.is_undefined() && !self.missing_is_empty {
                return Ok(Value::UNDEFINED);
            }
            joined.extend([if position > 0 { &separator } else { "" }, &writing::text(item, self.meter)?]);
            check_length(joined.len())?;
        }
        self.meter.keep(joined.into())
    }

    fn map(&self, list: &Value, arguments: &Given) -> Result<Value, Why> {
        let Some((name, rest)) = arguments.positional.split_first() else {
            let attribute = arguments.get("attribute").ok_or("`map` needs a filter's name, or attribute=…")?;
            let absent = arguments.get("default").cloned().unwrap_or_default();
            let picked = self.pick(list, Some(attribute))?.into_iter();
            return Ok(picked.map(|item| if item.is_undefined() { absent.clone() } else { item }).collect());
        };
        let rest = Given { positional: rest.to_vec(), named: arguments.named.clone() };
        let (name, rest) = resolve(name.as_str().unwrap_or_default(), rest)?;
        self.meter.items(list)?.into_iter().map(|item| self.apply(name, item, &rest)).collect()
    }

    fn sum(&self, list: &Value, arguments: &Given) -> Result<Value, Why> {
        let start = arguments.get("start").cloned();
        let terms: Vec<_> = start.into_iter().chain(self.pick(list, arguments.get("attribute"))?).collect();
        if terms.iter().any(Value::is_undefined) {
            return Ok(Value::UNDEFINED);
        }
        self.call("sum", &terms.into_iter().map(for_calculation).collect(), &Given::of(Vec::new()))
    }

    /// Checks that what a filter orders by can be compared. Each item may be compared with the longest.
    fn order(&self, name: &str, subject: &Value, arguments: &Given) -> Result<Value, Why> {
        let columns = match arguments.get("attribute").and_then(Value::as_str) {
            Some(attributes) => {
                attributes.split(',').map(|name| self.pick(subject, Some(&name.trim().into()))).collect()
            }
            None if arguments.get("by").and_then(Value::as_str) == Some("value") => {
                let pairs = self.call("items", subject, &Given::of(Vec::new()))?;
                self.pick(&pairs, Some(&1.into())).map(|values| vec![values])
            }
            None => self.meter.items(subject).map(|items| vec![items]),
        };
        for column in columns? {
            let or_default =
                |key: Value| if key.is_undefined() { arguments.get("default").cloned() } else { Some(key) };
            let keys: Option<Vec<_>> = column.into_iter().map(for_calculation).map(or_default).collect();
            let Some(keys) = keys else { return Ok(Value::UNDEFINED) };
            keys.windows(2).try_for_each(|pair| engine::check_comparable(&pair[0], &pair[1]))?;
            let longest = keys.iter().filter_map(Value::as_str).map(str::len).max();
            self.meter.spend_on_each(keys.len(), longest.unwrap_or_default())?;
        }
        let subject = if name == "dictsort" { subject.clone() } else { self.list_for_calculation(subject)? };
        self.call(name, &subject, arguments)
    }

    /// A list that the template made may hold long numbers. One that the state holds gives the engine floats by itself.
    fn list_for_calculation(&self, list: &Value) -> Result<Value, Why> {
        if Held::of(list).is_some() {
            return Ok(list.clone());
        }
        Ok(self.meter.items(list)?.into_iter().map(for_calculation).collect())
    }

    /// The items of `list`, or of each what `attribute` leads to. That is a position, or a path such as `lines.0.sku`.
    fn pick(&self, list: &Value, attribute: Option<&Value>) -> Result<Vec<Value>, Why> {
        let mut items = self.meter.items(list)?;
        let Some(attribute) = attribute.filter(|attribute| !attribute.is_none()) else { return Ok(items) };
        for name in writing::text(attribute, self.meter)?.split('.') {
            self.meter.spend_on_each(items.len() + 1, BUILT_ITEM + name.len())?;
            let name = name.parse::<i64>().map_or_else(|_| name.into(), Value::from);
            for item in &mut items {
                *item = match Held::of(item) {
                    Some(held) => held.child(&name).map(Held::into_value).unwrap_or_default(),
                    None => self.meter.keep(item.get_item(&name).unwrap_or_default())?,
                };
            }
        }
        Ok(items)
    }
}

/// Unlike Jinja's, it also stands in for null, which a form or an API gives for what was left out.
fn default(subject: Value, arguments: &Given) -> Value {
    let also_if_false = arguments.get("boolean").is_some_and(Value::is_true);
    if subject.is_undefined() || subject.is_none() || (also_if_false && !subject.is_true()) {
        return arguments.get("default_value").cloned().unwrap_or_else(|| "".into());
    }
    subject
}

/// The engine's would also escape each slash.
fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    entities.into_iter().fold(text.to_owned(), |text, (c, entity)| text.replace(c, entity))
}
