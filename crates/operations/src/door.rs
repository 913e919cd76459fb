//! The ways in.

pub const MCP_PATH: &str = "/api/v1/mcp";
pub const MEMORY_MCP_PATH: &str = "/mcp";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transport {
    Mcp,
    /// The MCP endpoint that has only the four memory tools.
    MemoryMcp,
    Api,
    /// The API, when the command line calls it.
    Cli,
    Console,
    /// Synapse AI, for a person in the console.
    Assistant,
    /// The server itself, as it starts.
    Server,
}

impl Transport {
    /// As the audit log has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Mcp | Self::MemoryMcp => "mcp",
            Self::Api => "rest",
            Self::Cli => "cli",
            Self::Console | Self::Assistant => "console",
            Self::Server => "server",
        }
    }

    /// Its path, if OAuth's tokens open it.
    pub fn resource(self) -> Option<&'static str> {
        match self {
            Self::Mcp => Some(MCP_PATH),
            Self::MemoryMcp => Some(MEMORY_MCP_PATH),
            _ => None,
        }
    }
}
