//! Importing again: whether a new tool is a later version of the one of its name, and what it keeps of that.

use std::sync::LazyLock;

use regex::Regex;

use crate::http::tool::HttpTool;
use crate::placeholders::{IN_URL, pattern};

static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^v?\d[\w.-]*$"));

impl HttpTool {
    /// Only the end of the path counts, because the host and the API's version may change between two imports.
    pub fn makes_the_request_of(&self, other: &Self) -> bool {
        self.method == other.method && self.end_of_path() == other.end_of_path()
    }

    /// The segments from the last one that names something, backwards. All placeholders look alike.
    fn end_of_path(&self) -> Vec<String> {
        let url = IN_URL.replace_all(&self.url, "{}");
        let address = url.split('?').next().unwrap_or_default();
        let path = address.rsplit("://").next().and_then(|rest| rest.split_once('/')).map_or("", |(_, path)| path);
        let mut end = Vec::new();
        for segment in path.rsplit('/').filter(|segment| !segment.is_empty() && !VERSION.is_match(segment)) {
            end.push(segment.to_owned());
            if !segment.contains("{}") {
                break;
            }
        }
        end
    }

    /// Takes over what no document says and a user has added: the limits, the paging and the reading of XML.
    pub fn with_settings_of(self, current: &Self) -> Self {
        let Self { flow, paginate, parse_xml, .. } = current;
        Self { flow: flow.clone(), paginate: paginate.clone(), parse_xml: parse_xml.clone(), ..self }
    }
}
