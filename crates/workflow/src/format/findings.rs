//! What the compiler reports about a workflow or an agent.

/// Each sentence names the place of a problem, and says how to fix it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Findings {
    /// With one of these, the definition cannot be saved.
    pub faults: Vec<String>,
    /// With one of these, it can be saved, but not run.
    pub blockers: Vec<String>,
    /// With one of these it runs, but probably not as its author means.
    pub warnings: Vec<String>,
}

impl Findings {
    pub fn fault(&mut self, sentence: String) {
        self.faults.push(sentence);
    }

    pub fn block(&mut self, sentence: String) {
        self.blockers.push(sentence);
    }

    pub fn warn(&mut self, sentence: String) {
        self.warnings.push(sentence);
    }

    /// Everything that the author of a saved workflow should hear.
    pub fn advice(&self) -> Vec<String> {
        let blockers = self.blockers.iter().map(|blocker| format!("{blocker} Until then it does not run."));
        blockers.chain(self.warnings.iter().cloned()).collect()
    }
}
