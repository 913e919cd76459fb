//! A `tool_policy`: which calls are made without asking, which wait for a person, and which are never made.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};
use synapse_base::words::{list, quote, suggest};

use super::reader::Reader;

/// The category of a rule that names the tool itself.
const BY_NAME: &str = "tool";

/// What a tool may do, as far as it says.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Risk {
    Destructive,
    /// The tool writes, but says that it destroys nothing.
    Additive,
    OpenWorld,
    Undeclared,
}

impl Risk {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The rules are ordered from the mildest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    Allow,
    Confirm,
    Deny,
}

/// What a policy says about one tool.
#[derive(Clone, Copy)]
pub(crate) struct Ruling {
    pub(crate) rule: Rule,
    /// What the rule is for: a risk's name, or `tool`.
    category: &'static str,
}

impl Ruling {
    /// Returns the rule's category if a call must wait for a person.
    pub(crate) fn held_for(self) -> Option<&'static str> {
        (self.rule == Rule::Confirm).then_some(self.category)
    }
}

/// The tools that a policy may name.
#[derive(Clone, Copy)]
pub(super) enum KnownTools<'t> {
    Only(&'t [String]),
    /// The agent has all tools, and only the workspace knows their names.
    Any,
}

/// Each key is the name of a tool or of a risk.
#[derive(Debug, Clone, Default)]
pub(crate) struct Policy(IndexMap<String, Rule>);

impl Policy {
    pub(super) fn read(reader: &mut Reader<'_, '_>, known_tools: KnownTools<'_>) -> Self {
        let mut rules = IndexMap::new();
        for (key, rule) in reader.object("tool_policy").into_iter().flatten() {
            if rule.is_null() {
                continue;
            }
            if let KnownTools::Only(tools) = known_tools {
                check_key(reader, key, tools);
            }
            if let Some(rule) = reader.typed("tool_policy", rule) {
                rules.insert(key.clone(), rule);
            }
        }
        Self(rules)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn denies_something(&self) -> bool {
        self.0.values().any(|rule| *rule == Rule::Deny)
    }

    /// The tools that it names.
    pub(super) fn tools(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|key| key.parse::<Risk>().is_err())
    }

    /// Judges a call that a model wrote. A write waits for a person, unless the policy says otherwise.
    pub(crate) fn for_model_arguments(&self, tool: &str, risks: &[Risk]) -> Ruling {
        let allows_the_worst = self.0.get(Risk::Destructive.name()) == Some(&Rule::Allow);
        let default = |risk| if risk == Risk::OpenWorld || allows_the_worst { Rule::Allow } else { Rule::Confirm };
        self.strictest(tool, risks, default)
    }

    /// Judges a call whose arguments the workflow gives. It is made at once, unless the policy says otherwise.
    pub(crate) fn for_given_arguments(&self, tool: &str, risks: &[Risk]) -> Ruling {
        self.strictest(tool, risks, |_| Rule::Allow)
    }

    /// Returns the rule that names the tool, or else the strictest rule for one of its risks.
    fn strictest(&self, tool: &str, risks: &[Risk], default: impl Fn(Risk) -> Rule) -> Ruling {
        if self.tools().any(|named| named == tool) {
            return Ruling { rule: self.0[tool], category: BY_NAME };
        }
        let ruling_for = |risk: &Risk| Ruling {
            rule: self.0.get(risk.name()).copied().unwrap_or(default(*risk)),
            category: risk.name(),
        };
        // Of equal rules `max_by_key` takes the last, which after `rev` is the one for the gravest risk.
        let strictest = risks.iter().rev().map(ruling_for).max_by_key(|ruling| ruling.rule);
        strictest.unwrap_or(Ruling { rule: Rule::Allow, category: BY_NAME })
    }
}

/// A misspelt key would leave a tool unguarded, so it is a fault.
fn check_key(reader: &mut Reader<'_, '_>, key: &str, tools: &[String]) {
    let known = || Risk::VARIANTS.iter().copied().chain(tools.iter().map(String::as_str));
    if known().all(|name| name != key) {
        let hint = suggest(key, known());
        let risks = list(Risk::VARIANTS);
        reader.fault(format!("in `tool_policy`, {} is not one of its tools, and none of {risks}.{hint}", quote(key)));
    }
}
