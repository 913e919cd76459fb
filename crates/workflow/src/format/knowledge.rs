//! The retrieve and ingest steps.

use synapse_base::json::Object;
use synapse_base::limits::{BASES_A_SEARCH, MOST_PASSAGES, USUAL_PASSAGES};

use super::arguments::Arguments;
use super::fields;
use super::reader::Reader;
use crate::template::Template;

#[derive(Debug, Clone, Default)]
pub struct Retrieve {
    pub(crate) bases: Vec<String>,
    pub(crate) query: Template,
    pub(crate) filters: Arguments,
    pub(crate) most: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Ingest {
    pub(crate) base: String,
    pub(crate) records: Template,
    pub(crate) id_field: Option<String>,
    pub(crate) text_field: Option<String>,
    pub(crate) metadata_fields: Vec<String>,
}

impl Retrieve {
    pub(super) fn read(step: &mut Reader<'_, '_>) -> Self {
        step.within("retrieve", fields::RETRIEVE, |reader| {
            reader.require("kb_ids");
            reader.require("query");
            let (bases, most) = (reader.texts("kb_ids"), reader.count("top_k").unwrap_or(USUAL_PASSAGES));
            if bases.len() > BASES_A_SEARCH || most > MOST_PASSAGES {
                reader
                    .fault(format!("a search takes at most {BASES_A_SEARCH} bases, and a `top_k` of {MOST_PASSAGES}."));
            }
            if reader.text("snapshot").is_some_and(|snapshot| snapshot != "active") {
                reader.block("this server keeps no `snapshot` but the active one. Leave that out.");
            }
            Self {
                bases,
                query: reader.template("query").unwrap_or_default(),
                filters: Arguments::read(reader, "filters"),
                most,
            }
        })
    }

    /// If no template is in them.
    pub fn fixed_filters(&self) -> Option<Object> {
        self.filters.fill(&Object::new()).ok()
    }
}

impl Ingest {
    pub(super) fn read(step: &mut Reader<'_, '_>) -> Self {
        step.within("ingest", fields::INGEST, |reader| {
            reader.require("kb_id");
            reader.require("records_from");
            let key = reader.text("records_from").unwrap_or("records");
            let source = if key.contains('{') {
                key.into()
            } else {
                format!("{{{{ state.{} }}}}", key.trim_start_matches("state."))
            };
            Self {
                base: reader.owned("kb_id").unwrap_or_default(),
                records: reader.template_in("records_from", &source),
                id_field: reader.owned("id_field"),
                text_field: reader.owned("text_field"),
                metadata_fields: reader.texts("metadata_fields"),
            }
        })
    }
}
