//! What the machine is told of the world: the time, and the definitions that a run has pinned.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use synapse_base::Timestamp;
use synapse_base::conversation::ToolSpec;
use synapse_base::json::Object;

use crate::Program;
use crate::format::agent::{Agent, Risk, Skill};

/// A run's workflow and every workflow below it, by the id that steps name them with.
pub type Programs = BTreeMap<String, Arc<Program>>;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub programs: &'a Programs,
    pub resources: &'a Resources,
    pub default_model: &'a str,
    /// The machine has no other clock, so the same events always give the same run.
    pub now: Timestamp,
}

/// The agents, tools and skills that a run began with.
#[derive(Clone, Default)]
pub struct Resources {
    /// The key is the id that steps and delegates name the agent with.
    pub agents: HashMap<String, PinnedAgent>,
    pub tools: HashMap<String, Arc<dyn PinnedTool>>,
    pub skills: HashMap<String, Arc<Skill>>,
}

impl fmt::Debug for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_set()
            .entries(self.agents.keys())
            .entries(self.tools.keys())
            .entries(self.skills.keys())
            .finish()
    }
}

impl Resources {
    /// Whether the tool of this name is new, is gone, or does something else than it did among `earlier`.
    pub fn tool_has_changed(&self, name: &str, earlier: &Self) -> bool {
        match (self.tools.get(name), earlier.tools.get(name)) {
            (Some(tool), Some(earlier)) => !Arc::ptr_eq(tool, earlier) && tool.digest() != earlier.digest(),
            (None, None) => false,
            (Some(_), None) | (None, Some(_)) => true,
        }
    }
}

/// An agent, with "all tools" and "all agents" turned into lists.
#[derive(Clone, Default)]
pub struct PinnedAgent {
    pub agent: Arc<Agent>,
    pub version: u32,
    pub tools: Vec<String>,
    pub delegates: Vec<String>,
}

/// What the machine knows of a tool.
pub trait PinnedTool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Whether a call has no effect, and so is safe to repeat.
    fn only_reads(&self) -> bool {
        self.risks().iter().all(|risk| *risk == Risk::OpenWorld)
    }

    /// Whether its author says that sending a call again does no harm, although it may write.
    fn is_idempotent(&self) -> bool {
        false
    }

    /// The gravest risk comes first.
    fn risks(&self) -> Vec<Risk>;

    /// Says what is wrong with the arguments, before anyone is asked to approve them.
    fn check(&self, arguments: &Object) -> Result<(), String>;

    /// Two versions of a tool have the same digest if they make the same request of the same arguments.
    fn digest(&self) -> String;

    /// Whether a call can be tried with no effect.
    fn has_dry_run(&self) -> bool {
        false
    }
}
