//! The requests that a run makes to a model, a tool, Python, a knowledge base or a file, and what comes back.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::Timestamp;
use synapse_base::conversation::{Conversation, Reply};
use synapse_base::files::{File, NewFile};
use synapse_base::ids::FileId;
use synapse_base::json::Object;
use synapse_base::limits::FILE_PART_CHARS;
use synapse_base::words::prefix;

use super::status::Usage;
use crate::machine::is_default;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// It returns [`Output::Text`].
    Model {
        model: String,
        prompt: String,
        timeout_seconds: u32,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<File>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output_schema: Option<Object>,
    },
    /// It returns [`Output::Reply`].
    Agent {
        model: String,
        conversation: Box<Conversation>,
        timeout_seconds: u32,
        /// The conversation is the newest turn of a chat, and lacks the earlier turns.
        is_chat: bool,
        /// What this finds is to be added to the instructions.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        memory: Option<Box<MemoryQuery>>,
    },
    /// It returns [`Output::Code`].
    Code { code: String, state: Object },
    /// It returns [`Output::Tool`].
    Tool(ToolCall),
    /// It tries the call with no effect, and returns [`Output::Tool`]. If it fails, nobody is asked to approve it.
    #[serde(rename = "rehearsal")]
    DryRun(ToolCall),
    /// It returns [`Output::Found`].
    Search(SearchCall),
    /// It returns [`Output::Ingested`]. It is safe to repeat, because a record replaces the document of its name.
    Ingest { base: String, records: Vec<RecordToAdd> },
    /// It returns [`Output::Read`].
    Read(File),
    /// It returns [`Output::Part`]. The offset counts characters of the file's text.
    ReadPart { file: FileId, offset: usize },
}

impl Call {
    /// Whether `Run::rebuild_call` can build it again. A tool must get the very arguments that were checked and approved.
    pub fn can_be_rebuilt(&self) -> bool {
        match self {
            Self::Model { .. } | Self::Agent { .. } | Self::Code { .. } => true,
            Self::Tool(_)
            | Self::DryRun(_)
            | Self::Search(_)
            | Self::Ingest { .. }
            | Self::Read(_)
            | Self::ReadPart { .. } => false,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Object,
    pub timeout_seconds: u32,
    /// Only a write has an id. Its repeats have the same one, and no other write of the run does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write_id: Option<String>,
    /// A person has said that the call had not been sent when the run was restored at this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past_restore: Option<Timestamp>,
    /// The same call was made before, and may have had its effect. The machine never sets this; see `upgrade`.
    #[serde(default, skip_serializing)]
    pub is_repeat: bool,
}

impl ToolCall {
    pub(crate) fn new(name: &str, arguments: Object, timeout_seconds: u32) -> Self {
        Self { name: name.into(), arguments, timeout_seconds, write_id: None, past_restore: None, is_repeat: false }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SearchCall {
    pub bases: Vec<String>,
    pub query: String,
    pub filters: Value,
    /// The search returns at most this many hits.
    pub most: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rerank: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordToAdd {
    pub name: String,
    pub text: String,
    pub metadata: Object,
}

/// What to recall for an agent that has `memory`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MemoryQuery {
    pub whose: Whose,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Whose {
    User { user_id: String, customer_id: Option<String> },
    UserOfChat,
}

/// How a call ended, and what it took.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Returned {
    pub result: Result<Output, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    pub elapsed_ms: u64,
}

/// What a call returns. Each [`Call`] names its own kind.
#[derive(Debug, Clone, Serialize, Deserialize, strum::EnumTryAs)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Text(String),
    Reply(Reply),
    /// The value that the code assigned to `result`.
    Code(Value),
    Tool(ToolResult),
    Found(Found),
    Ingested(Ingested),
    Read(FileContents),
    Part(FilePart),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolResult {
    pub value: Value,
    /// If the value is one page of several, this tells a model how to ask for the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page: Option<Value>,
    /// The bytes of the new files in the value. They are saved with the result, and no journal has them.
    #[serde(skip)]
    pub files: Vec<NewFile>,
}

impl From<Value> for ToolResult {
    fn from(value: Value) -> Self {
        Self { value, next_page: None, files: Vec::new() }
    }
}

impl From<NewFile> for ToolResult {
    fn from(new: NewFile) -> Self {
        Self { value: new.file.clone().into(), next_page: None, files: vec![new] }
    }
}

/// What a search found.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Found {
    pub query_id: String,
    pub hits: Vec<Hit>,
    pub warning: Option<String>,
}

/// One passage. A retrieve step puts it into the state in this shape, which is that of the REST API.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hit {
    /// The machine replaces the search's label with one that is unique in the run.
    pub label: String,
    pub chunk_id: String,
    pub doc_id: String,
    pub kb_id: String,
    pub content: String,
    pub score: f64,
    pub metadata: Object,
    pub citation: Citation,
}

/// Where a passage comes from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Citation {
    pub kb: String,
    pub document: String,
    /// The place in the document, in words.
    pub location: String,
    /// The same place in parts, such as a page and a heading. The machine only passes these on.
    #[serde(flatten)]
    pub place: Object,
}

/// What an ingest added. It is the step's result in this shape.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ingested {
    pub kb_id: String,
    pub documents: usize,
}

/// All that a file says.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileContents {
    pub text: String,
    pub tables: Vec<Table>,
    /// What was left out or left as it is.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    /// A table in a spreadsheet has the name of its sheet.
    pub name: Option<String>,
    /// Each cell is under the name of its column.
    pub rows: Vec<Object>,
}

/// As much of a file's text as a model reads at a time. The model gets it in this shape.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FilePart {
    pub total_characters: usize,
    /// The last part has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    pub text: String,
}

impl FilePart {
    pub fn of(whole: &str, offset: usize) -> Self {
        let total_characters = whole.chars().count();
        let text = prefix(&whole[prefix(whole, offset).len()..], FILE_PART_CHARS).into();
        let end = offset.saturating_add(FILE_PART_CHARS);
        Self { total_characters, next_offset: (end < total_characters).then_some(end), text }
    }
}
