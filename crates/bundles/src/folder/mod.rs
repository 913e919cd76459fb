//! A portable bundle as a folder, with a YAML file for each thing. It is for people to read, edit and keep in git.

mod names;
mod read;
mod write;
mod yaml;

pub use read::{decode, read, root_above};
pub use write::{Extent, Written, write};

/// One of a bundle's lists, and the folder that has its files.
struct Subfolder {
    name: &'static str,
    list: &'static str,
}

const SUBFOLDERS: [Subfolder; 6] = [
    Subfolder { name: "workflows", list: "orchestrations" },
    Subfolder { name: "agents", list: "agents" },
    Subfolder { name: "tools", list: "custom_tools" },
    Subfolder { name: "skills", list: "skills" },
    Subfolder { name: "apps", list: "mcp_servers" },
    Subfolder { name: "schedules", list: "schedules" },
];
