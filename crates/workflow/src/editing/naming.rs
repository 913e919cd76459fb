//! Names for new steps and their results.

use crate::Program;
use crate::keys::LOOP_ERRORS;

const NAME_STEM_CHARS: usize = 32;

/// Makes of `words` a name that is no step's id and no state key yet, such as `send_the_mail`.
pub fn free_name(program: &Program, words: &str) -> String {
    let lower = words.to_lowercase();
    let parts: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()).collect();
    let mut stem: String = parts.join("_").chars().take(NAME_STEM_CHARS).collect();
    if !stem.starts_with(char::is_alphabetic) {
        stem.insert_str(0, "step_");
    }
    let stem = stem.trim_end_matches('_');
    let keys = program.written_keys();
    let is_taken = |name: &str| program.steps.contains_key(name) || keys.contains(name) || name == LOOP_ERRORS;
    let mut name = stem.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}
