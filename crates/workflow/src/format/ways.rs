//! The ways out of a step. Each is a place for a link, whether or not one is set.

use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;

use super::steps::{Action, Step};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Way {
    /// To the workflow's first step. It is a way out of no step.
    Start,
    Next,
    Yes,
    No,
    /// A case of a switch, or a label of an evaluator.
    Route(String),
    /// A switch's default.
    Otherwise,
    Declined,
    Error,
    Deadline,
    /// Links have led to the step more often than it allows.
    Exhausted,
    /// To the first step of a loop's body, or of the parallel's branch with this index.
    Lane(usize),
}

const NAMES: [(Way, &str); 9] = [
    (Way::Start, "start"),
    (Way::Next, "next"),
    (Way::Yes, "yes"),
    (Way::No, "no"),
    (Way::Otherwise, "otherwise"),
    (Way::Declined, "declined"),
    (Way::Error, "error"),
    (Way::Deadline, "deadline"),
    (Way::Exhausted, "exhausted"),
];

/// A way out of a step, and the step that it leads to.
pub struct Link<'s> {
    pub way: Way,
    pub to: Option<&'s String>,
}

impl Way {
    /// Whether a run goes this way only when something has gone wrong.
    pub fn is_for_trouble(&self) -> bool {
        matches!(self, Self::Error | Self::Deadline | Self::Exhausted)
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Route(label) => write!(f, "route:{label}"),
            Self::Lane(index) => write!(f, "lane:{index}"),
            plain => f.write_str(NAMES.iter().find(|(way, _)| way == plain).map_or("", |(_, name)| name)),
        }
    }
}

impl FromStr for Way {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let way = match text.split_once(':') {
            Some(("route", label)) => Some(Self::Route(label.into())),
            Some(("lane", index)) => index.parse().ok().map(Self::Lane),
            _ => NAMES.into_iter().find(|(_, name)| *name == text).map(|(way, _)| way),
        };
        way.ok_or_else(|| format!("{}, route:LABEL or lane:INDEX", NAMES.map(|(_, name)| name).join(", ")))
    }
}

impl Step {
    /// Lists every way by which a run can leave the step. Its lanes are not among them.
    pub fn ways_out(&self) -> Vec<Link<'_>> {
        self.ways_out_before(self.next.as_ref())
    }

    /// `next` is the step that follows when this one makes no choice. In a lane, the list may decide that.
    pub(crate) fn ways_out_before<'s>(&'s self, next: Option<&'s String>) -> Vec<Link<'s>> {
        let link = |way, to: &'s Option<String>| Link { way, to: to.as_ref() };
        let routes = |routes: &'s IndexMap<String, Option<String>>| -> Vec<_> {
            routes.iter().map(|(label, to)| link(Way::Route(label.clone()), to)).collect()
        };
        let mut links = match &self.action {
            Action::End => return Vec::new(),
            Action::IfElse(if_else) => vec![
                Link { way: Way::Yes, to: if_else.if_true.as_ref().or(next) },
                Link { way: Way::No, to: if_else.if_false.as_ref().or(next) },
            ],
            Action::Switch(switch) if !switch.cases.is_empty() || switch.default.is_some() => {
                let mut links = routes(&switch.cases);
                links.push(link(Way::Otherwise, &switch.default));
                links
            }
            Action::Evaluator(evaluator) if !evaluator.routes.is_empty() => routes(&evaluator.routes),
            _ => vec![Link { way: Way::Next, to: next }],
        };
        if self.is_approval() || matches!(self.action, Action::Workflow(_)) {
            links.push(link(Way::Declined, &self.on_reject));
        }
        links.push(link(Way::Error, &self.on_error));
        if self.has_a_deadline() {
            links.push(link(Way::Deadline, &self.on_deadline));
        }
        links.push(link(Way::Exhausted, &self.on_exhausted));
        links
    }

    fn has_a_deadline(&self) -> bool {
        match &self.action {
            Action::Human(human) => human.deadline.is_some(),
            Action::WaitForEvent(wait) => wait.deadline.is_some(),
            _ => false,
        }
    }
}
