//! Starts RustPython, with our library and with nothing that leads outside.

use rustpython_vm::common::rc::PyRc;
use rustpython_vm::frozen::FrozenLib;
use rustpython_vm::function::IntoFuncArgs;
use rustpython_vm::gc_state::gc_state;
use rustpython_vm::import::import_builtin;
use rustpython_vm::{Interpreter, PyObjectRef, PyResult, Settings, VirtualMachine};

use super::{corrections, native};

/// `build.rs` makes this.
const LIBRARY: &FrozenLib = FrozenLib::from_ref(include_bytes!(concat!(env!("OUT_DIR"), "/library")));

/// Of the interpreter's own modules, only these exist here. One of the others holds the environment of the build.
#[rustfmt::skip]
const BUILT_IN_MODULES: &[&str] = &[
    "_abc", "_ast", "_codecs", "_collections", "_functools", "_imp", "_io", "_operator", "_sre", "_stat", "_string",
    "_types", "_typing", "_warnings", "_weakref", "errno", "itertools", "time",
];

pub(super) struct Python<'a> {
    pub(super) vm: &'a VirtualMachine,
    /// The module `_step`, which is the half of a step that is written in Python.
    helpers: PyObjectRef,
    /// This is `sys.modules`.
    modules: PyObjectRef,
}

pub(super) fn with<T>(work: impl FnOnce(&Python<'_>) -> T) -> T {
    // The collector would only walk over the library again and again.
    gc_state().disable();
    let builder = Interpreter::builder(Settings::default()).add_frozen_modules(LIBRARY).init_hook(|vm| {
        let state = PyRc::get_mut(&mut vm.state).expect("nothing shares the state yet");
        state.module_defs.retain(|name, _| BUILT_IN_MODULES.contains(name));
    });
    builder.build().enter(|vm| {
        let python = vm.expect_pyresult(Python::prepare(vm), "the library loads");
        gc_state().enable();
        work(&python)
    })
}

impl<'a> Python<'a> {
    fn prepare(vm: &'a VirtualMachine) -> PyResult<Self> {
        let modules = vm.sys_module.get_attr("modules", vm)?;
        for name in BUILT_IN_MODULES {
            import_builtin(vm, name)?;
        }
        modules.set_item("_native", native::module(vm)?, vm)?;
        vm.import("_seal", 0)?;
        corrections::apply(vm)?;
        forbid_handmade_bytecode(vm);
        Ok(Self { vm, helpers: vm.import("_step", 0)?, modules })
    }

    pub(super) fn call(&self, helper: &'static str, arguments: impl IntoFuncArgs) -> PyResult {
        self.helpers.get_attr(helper, self.vm)?.call(arguments, self.vm)
    }

    /// Returns the module itself, and not its package as `import` does.
    pub(super) fn import(&self, name: &str) -> PyResult {
        self.vm.import(&self.vm.ctx.new_str(name), 0)?;
        self.modules.get_item(name, self.vm)
    }
}

#[cfg(unix)]
impl Python<'_> {
    pub(super) fn imported(&self) -> Vec<String> {
        use rustpython_vm::builtins::{PyDict, PyStr};

        let names = self.modules.downcast_ref::<PyDict>().map(|modules| modules.keys_vec()).unwrap_or_default();
        names.iter().filter_map(|name| Some(name.downcast_ref::<PyStr>()?.to_str()?.to_owned())).collect()
    }

    /// Names that are not in the library are passed over, because a script may have put them in the list.
    pub(super) fn preload<'n>(&self, names: impl Iterator<Item = &'n str>) {
        for name in names.filter(|name| self.vm.state.frozen.contains_key(name)) {
            if self.modules.get_item(name, self.vm).is_err() {
                self.import(name).ok();
            }
        }
    }

    /// The collector writes to what it visits, and a runner would have to copy each such page.
    pub(super) fn exempt_from_collection(&self) {
        gc_state().freeze();
    }
}

/// The interpreter trusts bytecode, so wrong bytecode could read or write any memory.
fn forbid_handmade_bytecode(vm: &VirtualMachine) {
    let code = vm.ctx.types.code_type;
    code.slots.new.store(None);
    for method in ["__new__", "replace", "__replace__"] {
        code.attributes.write().shift_remove(vm.ctx.intern_str(method));
    }
    code.modified();
}
