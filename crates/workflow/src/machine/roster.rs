//! The agents, tools and skills that a run began with.

use std::collections::HashMap;
use std::sync::Arc;

use synapse_base::conversation::ToolSpec;
use synapse_base::json::Object;

use crate::format::agent::{Agent, Risk, Skill};

#[derive(Clone, Default)]
pub struct Roster {
    /// By the id that steps and delegates name them with.
    pub agents: HashMap<String, Member>,
    pub tools: HashMap<String, Arc<dyn ToolCard>>,
    pub skills: HashMap<String, Arc<Skill>>,
}

/// An agent, with "all tools" and "all agents" spelt out.
#[derive(Clone, Default)]
pub struct Member {
    pub agent: Arc<Agent>,
    pub tools: Vec<String>,
    pub delegates: Vec<String>,
}

/// What the machine knows of a tool.
pub trait ToolCard: Send + Sync {
    fn spec(&self) -> ToolSpec;
    /// Such a call has no effect, so it is safe to repeat.
    fn only_reads(&self) -> bool {
        self.risks().iter().all(|risk| *risk == Risk::OpenWorld)
    }
    /// The gravest first.
    fn risks(&self) -> Vec<Risk>;
    fn check(&self, arguments: &Object) -> Result<(), String>;
    /// Whether a call can be tried with no effect.
    fn has_dry_run(&self) -> bool {
        false
    }
}
