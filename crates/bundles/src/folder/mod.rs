//! A portable bundle as a folder, with a YAML file for each thing. It is for people to read, edit and keep in git.

mod names;
mod read;
mod write;
mod yaml;

pub use read::{decode, read, root_above};
pub use write::{Extent, Written, write};

/// One of a bundle's lists, and the folder that has its files.
struct Shelf {
    folder: &'static str,
    list: &'static str,
}

const SHELVES: [Shelf; 6] = [
    Shelf { folder: "workflows", list: "orchestrations" },
    Shelf { folder: "agents", list: "agents" },
    Shelf { folder: "tools", list: "custom_tools" },
    Shelf { folder: "skills", list: "skills" },
    Shelf { folder: "apps", list: "mcp_servers" },
    Shelf { folder: "schedules", list: "schedules" },
];
