//! The line that says where a passage is from. A search and a run's citations show it in the same way.

use std::fmt;

use synapse_operations::catalog::knowledge::FoundPassage;
use synapse_operations::catalog::runs::Citation;

pub(super) struct Source<'a> {
    label: &'a str,
    base: &'a str,
    document: &'a str,
    location: &'a str,
}

impl<'a> Source<'a> {
    pub(super) fn of_citation(citation: &'a Citation) -> Self {
        Self { label: &citation.label, base: &citation.kb, document: &citation.document, location: &citation.location }
    }

    pub(super) fn of_passage(passage: &'a FoundPassage) -> Self {
        Self { label: &passage.label, base: &passage.kb, document: &passage.document, location: &passage.location }
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}] {}: {}", self.label, self.base, self.document)?;
        if !self.location.is_empty() {
            write!(formatter, ", {}", self.location)?;
        }
        Ok(())
    }
}
