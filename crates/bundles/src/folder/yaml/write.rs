//! Writes JSON as YAML.
//!
//! libyaml would round long numbers, and would put code on one escaped line as soon as it had a tab, or a space at the end
//! of a line.

use serde_json::Value;
use synapse_base::json::Object;

const INDENT: usize = 2;
/// A reader looks only 1,024 characters ahead for the colon after a key.
const LONGEST_SIMPLE_KEY: usize = 1_000;
/// These are blocks even with one line, so that whoever edits them need not think about quotes.
const BLOCK_FIELDS: [&str; 9] = [
    "transform_code",
    "code",
    "prompt_template",
    "evaluator_prompt",
    "human_prompt",
    "system_prompt",
    "prompt",
    "print_content",
    "body",
];
/// Some readers take these for null, true or false.
const RESERVED_WORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

pub(crate) fn write(thing: &Object) -> String {
    let mut writer = Writer(String::new());
    writer.members(thing, 0);
    writer.0
}

/// Each method begins where the line's indent has been written, and ends its last line.
struct Writer(String);

impl Writer {
    fn members(&mut self, members: &Object, column: usize) {
        for (position, (name, value)) in members.iter().enumerate() {
            self.indent(if position == 0 { 0 } else { column });
            let key = on_one_line(name);
            if key.len() > LONGEST_SIMPLE_KEY {
                self.0.extend(["? ", &key, "\n"]);
                self.indent(column);
            } else {
                self.0 += &key;
            }
            self.0.push(':');
            if has_members(value) {
                self.0.push('\n');
                self.indent(column + INDENT);
            } else {
                self.0.push(' ');
            }
            self.value(value, column + INDENT, BLOCK_FIELDS.contains(&name.as_str()));
        }
    }

    fn items(&mut self, items: &[Value], column: usize) {
        for (position, item) in items.iter().enumerate() {
            self.indent(if position == 0 { 0 } else { column });
            self.0 += "- ";
            self.value(item, column + INDENT, false);
        }
    }

    fn value(&mut self, value: &Value, column: usize, prefers_a_block: bool) {
        match value {
            Value::Object(members) if !members.is_empty() => self.members(members, column),
            Value::Array(items) if !items.is_empty() => self.items(items, column),
            Value::String(text) if (prefers_a_block || text.contains('\n')) && fits_a_block(text) => {
                self.block(text, column);
            }
            Value::String(text) => self.0.extend([&on_one_line(text), "\n"]),
            other => self.0.extend([&other.to_string(), "\n"]),
        }
    }

    fn block(&mut self, text: &str, column: usize) {
        self.0.push('|');
        // A reader would otherwise take the first line's own indent for that of the block.
        if text.trim_start_matches('\n').starts_with([' ', '\t']) {
            self.0 += &INDENT.to_string();
        }
        self.0 += match text.len() - text.trim_end_matches('\n').len() {
            0 => "-\n",
            1 => "\n",
            _ => "+\n",
        };
        for line in text.lines() {
            self.indent(if line.is_empty() { 0 } else { column });
            self.0.extend([line, "\n"]);
        }
    }

    fn indent(&mut self, column: usize) {
        self.0.extend(std::iter::repeat_n(' ', column));
    }
}

fn has_members(value: &Value) -> bool {
    value.as_object().is_some_and(|members| !members.is_empty()) || value.as_array().is_some_and(|all| !all.is_empty())
}

fn fits_a_block(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(|c| needs_an_escape(c) && c != '\n' && c != '\t')
}

/// YAML does not allow these as they are, or takes them for the end of a line.
fn needs_an_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn on_one_line(text: &str) -> String {
    if is_plain(text) {
        return text.into();
    }
    let is_neater_in_double_quotes = text.contains('\'') && !text.contains(['"', '\\']);
    if !text.contains(needs_an_escape) && !is_neater_in_double_quotes {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\r' => quoted += "\\r",
            '\t' => quoted += "\\t",
            _ if needs_an_escape(c) => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// Whether every reader takes `text` for text when it has no quotes. Numbers, dates and markup start with no letter.
fn is_plain(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !text.ends_with([' ', ':'])
        && !text.contains(needs_an_escape)
        && !text.contains(": ")
        && !text.contains(" #")
        && !RESERVED_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}
