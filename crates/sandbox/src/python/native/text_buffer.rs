//! The storage of `io.StringIO`. Its places count characters, which is slow in a Python text that is not ASCII.

use std::cell::RefCell;

use rustpython_vm::builtins::{PyStrRef, PyUtf8StrRef};
use rustpython_vm::class::PyClassImpl;
use rustpython_vm::{PyPayload, pyclass};

use super::Module;

pub(super) fn define(module: &Module<'_>) {
    TextBuffer::make_static_type();
    module.add("text_buffer", TextBuffer::default);
}

#[pyclass(module = "_native", name = "TextBuffer")]
#[derive(Debug, Default, PyPayload)]
struct TextBuffer(RefCell<Vec<char>>);

#[pyclass]
impl TextBuffer {
    #[pymethod]
    fn size(&self) -> usize {
        self.0.borrow().len()
    }

    #[pymethod]
    fn truncate(&self, size: usize) {
        self.0.borrow_mut().truncate(size);
    }

    #[pymethod]
    fn write(&self, start: usize, text: PyStrRef) {
        let mut characters = self.0.borrow_mut();
        let end = start + text.char_len();
        if characters.len() < end {
            characters.resize(end, '\0');
        }
        characters[start..].iter_mut().zip(text.to_string_lossy().chars()).for_each(|(old, new)| *old = new);
    }

    /// A negative `most` reads all the rest.
    #[pymethod]
    fn read(&self, start: usize, most: isize) -> String {
        self.0.borrow().iter().skip(start).take(most.cast_unsigned()).collect()
    }

    /// An empty `ending` stands for any of the three.
    #[pymethod]
    fn read_line(&self, start: usize, most: isize, ending: PyUtf8StrRef) -> String {
        let characters = self.0.borrow();
        let mut rest = characters.iter().skip(start).take(most.cast_unsigned()).peekable();
        let mut line = String::new();
        while let Some(&character) = rest.next() {
            line.push(character);
            let has_ended = match (character, ending.as_str()) {
                ('\r', "") => rest.peek() != Some(&&'\n'),
                ('\r' | '\n', ending) => line.ends_with(ending),
                _ => false,
            };
            if has_ended {
                break;
            }
        }
        line
    }
}
