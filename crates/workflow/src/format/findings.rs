/// What is wrong with a workflow. Each sentence names its place and its cure.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Findings {
    /// It cannot be saved.
    pub faults: Vec<String>,
    /// It can be saved as a draft, but not run.
    pub blockers: Vec<String>,
    /// It runs, but probably not as its author means.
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
