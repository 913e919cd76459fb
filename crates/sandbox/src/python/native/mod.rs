//! The module `_native`: the parts of `library/` that need speed or one of our crates. `_native.pyi` lists them.

mod bytes;
mod csv;
mod dates;
mod json;
mod math;
mod patterns;
mod random;
pub(super) mod step;
mod text_buffer;
mod unicode;
mod zones;

use rustpython_vm::builtins::PyDictRef;
use rustpython_vm::function::IntoPyNativeFn;
use rustpython_vm::{PyResult, VirtualMachine};

pub(super) fn module(vm: &VirtualMachine) -> PyResult {
    let module = Module { vm, members: vm.ctx.new_dict() };
    for define in [
        bytes::define,
        csv::define,
        dates::define,
        json::define,
        math::define,
        patterns::define,
        random::define,
        step::define,
        text_buffer::define,
        unicode::define,
        zones::define,
    ] {
        define(&module);
    }
    Ok(vm.new_module("_native", module.members, None).into())
}

struct Module<'a> {
    vm: &'a VirtualMachine,
    members: PyDictRef,
}

impl Module<'_> {
    fn add<Kind>(&self, name: &'static str, function: impl IntoPyNativeFn<Kind>) {
        let added = self.members.set_item(name, self.vm.new_function(name, function).into(), self.vm);
        self.vm.expect_pyresult(added, "a text can be a key");
    }
}
