//! What surrounds the script that is running: its printed text, its random bytes, and the functions that its edits call.

use std::cell::{Cell, RefCell};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rustpython_vm::builtins::{PyDict, PyStrRef, PyUtf8StrRef};
use rustpython_vm::import::make_frozen;
use rustpython_vm::{PyObjectRef, PyResult, VirtualMachine};
use synapse_base::limits::TOOL_REPLY_BYTES;

use super::Module;
use crate::python::sharing;

pub(in crate::python) type Seed = <StdRng as SeedableRng>::Seed;

thread_local! {
    /// This is `None` while what is printed is dropped.
    static PRINTED: RefCell<Option<String>> = const { RefCell::new(None) };
    static RANDOM: RefCell<Option<StdRng>> = const { RefCell::new(None) };
    static RETURNED: Cell<Option<PyObjectRef>> = const { Cell::new(None) };
    static HAS_CHANGED_THE_LIBRARY: Cell<bool> = const { Cell::new(false) };
}

pub(in crate::python) fn begin(seed: Seed, printed: Option<String>) {
    RANDOM.set(Some(StdRng::from_seed(seed)));
    PRINTED.set(printed);
    RETURNED.set(None);
}

pub(in crate::python) fn take_printed() -> String {
    PRINTED.take().unwrap_or_default()
}

pub(in crate::python) fn take_returned() -> Option<PyObjectRef> {
    RETURNED.take()
}

pub(in crate::python) fn has_changed_the_library() -> bool {
    HAS_CHANGED_THE_LIBRARY.get()
}

pub(super) fn define(module: &Module<'_>) {
    module.add("write", write);
    module.add("urandom", urandom);
    module.add("dot", dot);
    module.add("changing", changing);
    module.add("finish", finish);
    module.add("library_code", |name: PyUtf8StrRef, vm: &VirtualMachine| make_frozen(vm, name.as_str()));
}

fn write(text: PyStrRef, vm: &VirtualMachine) -> PyResult<usize> {
    let fits = PRINTED.with_borrow_mut(|printed| {
        printed.as_mut().is_none_or(|printed| {
            printed.push_str(&text.to_string_lossy());
            printed.len() <= TOOL_REPLY_BYTES
        })
    });
    if fits { Ok(text.char_len()) } else { Err(vm.new_memory_error("too much is printed")) }
}

fn urandom(count: usize, vm: &VirtualMachine) -> PyResult<Vec<u8>> {
    let mut bytes = vec![0; count];
    let filled = RANDOM.with_borrow_mut(|random| random.as_mut().map(|random| random.fill_bytes(&mut bytes)));
    filled.map(|()| bytes).ok_or_else(|| vm.new_not_implemented_error("only a step has random numbers"))
}

/// A script may use the name `state` for an object of its own, whose dots are plain attributes.
fn dot(owner: PyObjectRef, name: PyStrRef, vm: &VirtualMachine) -> PyResult {
    match owner.downcast_ref::<PyDict>() {
        Some(dict) => Ok(vm.unwrap_or_none(dict.get_item_opt(&*name, vm)?)),
        None => owner.get_attr(&name, vm),
    }
}

/// Hands back an object whose attribute is about to be set or deleted.
fn changing(object: PyObjectRef, vm: &VirtualMachine) -> PyObjectRef {
    if !sharing::is_own(&object, vm) {
        HAS_CHANGED_THE_LIBRARY.set(true);
    }
    object
}

/// A bare `except` catches the exit, so the first value is the one that counts.
fn finish(value: PyObjectRef, vm: &VirtualMachine) -> PyResult<()> {
    RETURNED.set(RETURNED.take().or(Some(value)));
    Err(vm.invoke_exception(vm.ctx.exceptions.system_exit.to_owned(), Vec::new())?)
}
