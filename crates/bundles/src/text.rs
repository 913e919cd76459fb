//! A bundle as the text of a file.

use std::io;

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};
use synapse_base::json::Object;
use synapse_base::limits::{BUNDLE_BYTES, BUNDLE_VALUES, MIB};
use synapse_base::{Result, refuse};

/// The bundle, one of its lists, a workflow and its steps.
const LEVELS_WITH_LINES: usize = 4;

/// Gives each step a line. That is easy to compare, and about half as long as JSON with a line for every value.
pub fn to_text(bundle: &Object) -> String {
    let mut text = Vec::new();
    // Neither JSON's own values nor writing to memory can fail.
    _ = bundle.serialize(&mut Serializer::with_formatter(&mut text, OuterLines::default()));
    String::from_utf8_lossy(&text).into_owned()
}

/// Refuses a bundle that an import would not take.
pub(crate) fn ensure_importable(bundle: &Object) -> Result<()> {
    let values: usize = bundle.values().map(count_values).sum();
    if values > BUNDLE_VALUES || to_text(bundle).len() > BUNDLE_BYTES {
        refuse!(
            LimitExceeded,
            "The bundle is past the limit of {} MiB or {BUNDLE_VALUES} values, so it could not be imported. Export it \
             in parts, by the names of workflows and agents.",
            BUNDLE_BYTES / MIB
        );
    }
    Ok(())
}

fn count_values(value: &Value) -> usize {
    let inner = match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(members) => members.values().map(count_values).sum(),
        _ => 0,
    };
    1 + inner
}

/// Breaks lines only in the outer levels.
#[derive(Default)]
struct OuterLines {
    depth: usize,
    is_empty: bool,
}

impl OuterLines {
    fn has_lines(&self) -> bool {
        self.depth <= LEVELS_WITH_LINES
    }

    fn open(&mut self, out: &mut (impl io::Write + ?Sized), bracket: &str) -> io::Result<()> {
        self.depth += 1;
        self.is_empty = true;
        out.write_all(bracket.as_bytes())
    }

    fn begin_member(&mut self, out: &mut (impl io::Write + ?Sized), is_first: bool) -> io::Result<()> {
        self.is_empty = false;
        if !is_first {
            out.write_all(b",")?;
        }
        if self.has_lines() { new_line(out, self.depth) } else { Ok(()) }
    }

    fn close(&mut self, out: &mut (impl io::Write + ?Sized), bracket: &str) -> io::Result<()> {
        if self.has_lines() && !self.is_empty {
            new_line(out, self.depth - 1)?;
        }
        self.depth -= 1;
        self.is_empty = false;
        out.write_all(bracket.as_bytes())
    }
}

fn new_line(out: &mut (impl io::Write + ?Sized), depth: usize) -> io::Result<()> {
    write!(out, "\n{}", "  ".repeat(depth))
}

impl Formatter for OuterLines {
    fn begin_array<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, "[")
    }

    fn begin_array_value<W: io::Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_member(out, is_first)
    }

    fn end_array<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, "]")
    }

    fn begin_object<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, "{")
    }

    fn begin_object_key<W: io::Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_member(out, is_first)
    }

    fn begin_object_value<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(if self.has_lines() { b": " } else { b":" })
    }

    fn end_object<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, "}")
    }
}
