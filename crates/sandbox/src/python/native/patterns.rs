//! Searches a text with RustPython's engine for `re`.
//!
//! The interpreter's own binding walks from the start of the text for each match, which takes seconds for a long one.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustpython_sre_engine::{Request, State, StrDrive, StringCursor};
use rustpython_vm::builtins::{PyStr, PyStrRef};
use rustpython_vm::class::PyClassImpl;
use rustpython_vm::common::wtf8::Wtf8;
use rustpython_vm::{PyObjectRef, PyPayload, PyResult, VirtualMachine, pyclass};

use super::Module;

pub(super) fn define(module: &Module<'_>) {
    Program::make_static_type();
    Search::make_static_type();
    module.add("program", |code: Vec<u32>, groups: usize| Program { code: code.into(), groups });
}

/// A pattern, as `re` has compiled it.
#[pyclass(module = "_native", name = "Program")]
#[derive(Clone, Debug, PyPayload)]
struct Program {
    code: Rc<[u32]>,
    groups: usize,
}

#[pyclass]
impl Program {
    #[pymethod]
    fn on(&self, text: PyObjectRef, start: isize, end: isize, vm: &VirtualMachine) -> PyResult<Search> {
        let text: PyStrRef = text.downcast().map_err(|other| {
            vm.new_type_error(format!("expected string or bytes-like object, got '{}'", other.class().name()))
        })?;
        let [start, end] = [start, end].map(|place| text.char_len().min(place.max(0).cast_unsigned()));
        let progress =
            Progress { state: State::default(), start: (start <= end).then_some(start), must_advance: false };
        Ok(Search { program: self.clone(), text, end, progress: progress.into(), bookmark: Cell::default() })
    }
}

/// Finds one match after another.
#[pyclass(module = "_native", name = "Search")]
#[derive(Debug, PyPayload)]
struct Search {
    program: Program,
    text: PyStrRef,
    end: usize,
    progress: RefCell<Progress>,
    /// The place that was last cut at, in characters and in bytes.
    bookmark: Cell<(usize, usize)>,
}

#[derive(Debug)]
struct Progress {
    state: State,
    /// This is `None` once there are no more matches.
    start: Option<usize>,
    must_advance: bool,
}

#[derive(PartialEq)]
enum Anchor {
    None,
    Start,
    Both,
}

/// The whole match and then each group. A group that took no part has no span.
type Spans = Vec<Option<(usize, usize)>>;

#[pyclass]
impl Search {
    #[pymethod]
    fn next(&self, vm: &VirtualMachine) -> Option<PyObjectRef> {
        Some(self.describe(&self.find(Anchor::None)?, vm))
    }

    #[pymethod]
    fn at_start(&self, is_whole: bool, vm: &VirtualMachine) -> Option<PyObjectRef> {
        Some(self.describe(&self.find(if is_whole { Anchor::Both } else { Anchor::Start })?, vm))
    }

    #[pymethod]
    fn find_all(&self, vm: &VirtualMachine) -> Vec<PyObjectRef> {
        let text_of = |span: &Option<_>| self.cut(span.unwrap_or_else(|| (self.bookmark.get().0, 0)), vm);
        let matches = std::iter::from_fn(|| self.find(Anchor::None));
        matches
            .map(|spans| match &spans[..] {
                [only] | [_, only] => text_of(only),
                _ => vm.ctx.new_tuple(spans.iter().skip(1).map(text_of).collect()).into(),
            })
            .collect()
    }

    /// A `most` of 0 stands for no limit.
    #[pymethod]
    fn split(&self, most: isize, vm: &VirtualMachine) -> Vec<PyObjectRef> {
        let most = if most == 0 { usize::MAX } else { most.max(0).cast_unsigned() };
        let mut pieces = Vec::new();
        let mut taken_to = 0;
        for spans in std::iter::from_fn(|| self.find(Anchor::None)).take(most) {
            let (start, end) = spans[0].unwrap_or_default();
            pieces.push(self.cut((taken_to, start), vm));
            pieces.extend(spans[1..].iter().map(|span| vm.unwrap_or_none(span.map(|span| self.cut(span, vm)))));
            taken_to = end;
        }
        pieces.push(self.cut((taken_to, self.end), vm));
        pieces
    }

    #[pymethod]
    fn between(&self, start: usize, end: usize, vm: &VirtualMachine) -> PyObjectRef {
        self.cut((start.min(self.end), end.min(self.end)), vm)
    }
}

impl Search {
    fn find(&self, anchor: Anchor) -> Option<Spans> {
        let Progress { state, start, must_advance } = &mut *self.progress.borrow_mut();
        let request = Request {
            string: Text(&self.text),
            start: start.take()?,
            end: self.end,
            pattern_codes: &self.program.code,
            match_all: anchor == Anchor::Both,
            must_advance: *must_advance,
        };
        state.reset(&request, request.start);
        if !(if anchor == Anchor::None { state.search(request) } else { state.py_match(&request) }) {
            return None;
        }
        *start = Some(state.cursor.position);
        *must_advance = state.cursor.position == state.start;
        let groups = (0..self.program.groups).map(|group| {
            let (start, end) = state.marks.get(group);
            start.into_option().zip(end.into_option())
        });
        Some([Some((state.start, state.cursor.position))].into_iter().chain(groups).collect())
    }

    /// Returns the texts, the spans and the number of the last group that matched.
    fn describe(&self, spans: &Spans, vm: &VirtualMachine) -> PyObjectRef {
        let texts = spans.iter().map(|span| vm.unwrap_or_none(span.map(|span| self.cut(span, vm)))).collect();
        let places = spans.iter().map(|span| span.map_or_else(|| vm.new_pyobj((-1, -1)), |span| vm.new_pyobj(span)));
        let last = usize::try_from(self.progress.borrow().state.marks.last_index()).ok();
        vm.new_pyobj((vm.ctx.new_tuple(texts), vm.ctx.new_tuple(places.collect()), last))
    }

    fn cut(&self, (start, end): (usize, usize), vm: &VirtualMachine) -> PyObjectRef {
        let bytes = self.byte_at(start)..self.byte_at(end.max(start));
        vm.ctx.new_str(&self.text.as_wtf8()[bytes]).into()
    }

    fn byte_at(&self, place: usize) -> usize {
        if self.text.isascii() {
            return place;
        }
        let bytes = self.text.as_bytes();
        let (mut character, mut byte) = self.bookmark.get();
        while character != place {
            let step = if character < place { 1 } else { -1 };
            byte = byte.wrapping_add_signed(step);
            // The later bytes of a character begin with the bits 10.
            if bytes.get(byte).is_none_or(|next| next >> 6 != 0b10) {
                character = character.wrapping_add_signed(step);
            }
        }
        self.bookmark.set((character, byte));
        byte
    }
}

/// Unlike the engine's own kind of text, this steps back to an earlier place, and does not start again.
#[derive(Clone, Copy)]
struct Text<'a>(&'a PyStr);

impl StrDrive for Text<'_> {
    fn count(&self) -> usize {
        self.0.char_len()
    }

    fn create_cursor(&self, place: usize) -> StringCursor {
        if self.0.isascii() { self.0.as_bytes().create_cursor(place) } else { self.0.as_wtf8().create_cursor(place) }
    }

    fn adjust_cursor(&self, cursor: &mut StringCursor, place: usize) {
        match cursor.position {
            // A new cursor points nowhere yet.
            0 => *cursor = self.create_cursor(place),
            now if now <= place => Self::skip(cursor, place - now),
            now => Self::back_skip(cursor, now - place),
        }
    }

    fn advance(cursor: &mut StringCursor) -> u32 {
        <&Wtf8>::advance(cursor)
    }

    fn peek(cursor: &StringCursor) -> u32 {
        <&Wtf8>::peek(cursor)
    }

    fn skip(cursor: &mut StringCursor, count: usize) {
        <&Wtf8>::skip(cursor, count);
    }

    fn back_advance(cursor: &mut StringCursor) -> u32 {
        <&Wtf8>::back_advance(cursor)
    }

    fn back_peek(cursor: &StringCursor) -> u32 {
        <&Wtf8>::back_peek(cursor)
    }

    fn back_skip(cursor: &mut StringCursor, count: usize) {
        <&Wtf8>::back_skip(cursor, count);
    }
}
