//! A `tool_policy`: which calls go unasked, which wait for a person, and which are never made.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use synapse_base::words::{list, quote, suggest};

use super::reader::Reader;

/// What a tool may do, as far as it says.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    Destructive,
    /// It writes, but says that it destroys nothing.
    Additive,
    OpenWorld,
    Undeclared,
}

impl Risk {
    const ALL: [Self; 4] = [Self::Destructive, Self::Additive, Self::OpenWorld, Self::Undeclared];

    pub fn name(self) -> &'static str {
        match self {
            Self::Destructive => "destructive",
            Self::Additive => "additive",
            Self::OpenWorld => "open_world",
            Self::Undeclared => "undeclared",
        }
    }
}

/// From the mildest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    Allow,
    Confirm,
    Deny,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Policy(IndexMap<String, Rule>);

impl Policy {
    /// A slip in a key would leave a tool unguarded, so it is a fault.
    pub(super) fn read(reader: &mut Reader<'_, '_>, tools: &[String], has_all_tools: bool) -> Self {
        let risks = Risk::ALL.map(Risk::name);
        let known = || risks.into_iter().chain(tools.iter().map(String::as_str));
        let mut rules = IndexMap::new();
        for (key, rule) in reader.object("tool_policy").into_iter().flatten().filter(|(_, rule)| !rule.is_null()) {
            if !has_all_tools && known().all(|name| name != key) {
                let hint = suggest(key, known());
                reader.fault(format!(
                    "in `tool_policy`, {} is not one of its tools, and none of {}.{hint}",
                    quote(key),
                    list(risks)
                ));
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
        self.0.keys().map(String::as_str).filter(|key| Risk::ALL.iter().all(|risk| risk.name() != *key))
    }

    /// The rule for a call that a model wrote, and what the rule is for. Unless it says otherwise, a write waits.
    pub(crate) fn rule_for(&self, tool: &str, risks: &[Risk]) -> (Rule, &'static str) {
        let allows_the_worst = self.0.get(Risk::Destructive.name()) == Some(&Rule::Allow);
        let usual = |risk| if risk == Risk::OpenWorld || allows_the_worst { Rule::Allow } else { Rule::Confirm };
        self.strictest(tool, risks, usual)
    }

    /// The rule for a call whose arguments the builder gave. It goes unasked, unless the policy says otherwise.
    pub(crate) fn rule_for_given_arguments(&self, tool: &str, risks: &[Risk]) -> (Rule, &'static str) {
        self.strictest(tool, risks, |_| Rule::Allow)
    }

    /// The rule for the tool by name, or else the strictest for one of its risks.
    fn strictest(&self, tool: &str, risks: &[Risk], usual: impl Fn(Risk) -> Rule) -> (Rule, &'static str) {
        if self.tools().any(|named| named == tool) {
            return (self.0[tool], "tool");
        }
        let rule = |risk: &Risk| (self.0.get(risk.name()).copied().unwrap_or(usual(*risk)), risk.name());
        risks.iter().rev().map(rule).max_by_key(|(rule, _)| *rule).unwrap_or((Rule::Allow, "tool"))
    }
}
