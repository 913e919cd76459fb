//! The steps that choose a path from the state: `if_else` and `switch`.

use serde_json::Value;
use synapse_base::words::{list, quote, shorten};

use crate::format::steps::{IfElse, Switch};
use crate::keys::Decision;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::exit::Exit;
use crate::machine::finish::Finish;
use crate::machine::state::ThreadId;
use crate::text::text_of;

const DECISION_CHARS: usize = 200;

impl Burst<'_, '_> {
    pub(super) fn begin_if_else(&mut self, id: ThreadId, if_else: &IfElse) -> StepResult {
        let holds = match &if_else.condition {
            Some(test) => test.holds(&self.view(id)).map_err(|raised| format!("`if_condition` raised {raised}"))?,
            None => false,
        };
        self.finish_if_else(id, if_else, holds)
    }

    pub(super) fn finish_if_else(&mut self, id: ThreadId, if_else: &IfElse, holds: bool) -> StepResult {
        self.write_decision(id, Decision::If, holds.to_string());
        let target = if holds { &if_else.if_true } else { &if_else.if_false };
        let exit = target.clone().map_or(Exit::Next, Exit::To);
        self.finish(id, Finish { exit, ..Finish::with(holds) })
    }

    pub(super) fn begin_switch(&mut self, id: ThreadId, switch: &Switch) -> StepResult {
        let value = match &switch.expression {
            Some(expression) => {
                expression.value(&self.view(id)).map_err(|raised| format!("`switch_expression` raised {raised}"))?
            }
            None => Value::Null,
        };
        self.finish_switch(id, switch, value)
    }

    pub(super) fn finish_switch(&mut self, id: ThreadId, switch: &Switch, value: Value) -> StepResult {
        let exit = exit_for(switch, &value)?;
        self.write_decision(id, Decision::Switch, shorten(&text_of(&value), DECISION_CHARS));
        self.finish(id, Finish { exit, ..Finish::with(value) })
    }
}

fn exit_for(switch: &Switch, value: &Value) -> StepResult<Exit> {
    let text = text_of(value);
    // Python spells a boolean `True` and JSON spells it `true`. A case may use either.
    let case = switch.cases.get(&*text).or_else(|| switch.cases.get(&value.as_bool()?.to_string()));
    if let Some(target) = case {
        return Ok(Exit::to_or_stop(target.as_ref()));
    }
    if let Some(default) = &switch.default {
        return Ok(Exit::To(default.clone()));
    }
    if switch.cases.is_empty() {
        return Ok(Exit::Next);
    }
    let cases = list(switch.cases.keys());
    Err(format!("{} matches none of {cases}. Add the case, or `switch_default_step_id`.", quote(&text)))
}
