//! Tells whether a script can share an interpreter with other steps. A needless no costs only a new runner.
//!
//! A script changes what is shared in one of three ways. It calls a function that is made for that, or that reaches
//! anything by its name. It gets hold of one of the library's lists or dicts. Or it sets an attribute of one of the
//! library's objects, which only shows while it runs (`is_own`).

use std::collections::{BTreeSet, HashSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, PatternKeyword, Stmt};
use rustpython_vm::builtins::{PyModule, PyStr};
use rustpython_vm::{AsObject, PyObject, PyObjectRef, VirtualMachine};

use super::modules::{self, BARE_PACKAGES};

/// These reach what the script does not spell out.
#[rustfmt::skip]
const REFLECTIVE_NAMES: &[&str] = &[
    "eval", "exec", "globals", "locals", "vars", "getattr", "setattr", "delattr", "attrgetter", "methodcaller",
    "get_field", "get_type_hints", "ForwardRef", "evaluate_forward_ref", "update_wrapper", "FunctionType", "LambdaType",
    "_getframe", "tb_frame", "gi_frame", "cr_frame", "ag_frame",
];

/// These change or show a setting or a cache of the library's.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "register", "unregister", "register_error", "register_dialect", "unregister_dialect", "field_size_limit",
    "setfirstweekday", "setrecursionlimit", "set_int_max_str_digits", "filterwarnings", "simplefilter", "resetwarnings",
    "cache_info", "overload",
];

/// Any other name between double underscores leads into the interpreter.
#[rustfmt::skip]
const PLAIN_SPECIAL_NAMES: &[&str] = &[
    "__name__", "__qualname__", "__doc__", "__class__", "__init__", "__post_init__", "__slots__", "__members__",
    "__str__", "__repr__", "__len__", "__eq__", "__lt__", "__hash__", "__getitem__", "__contains__", "__cause__",
];

/// The modules, names and attributes that a script spells out.
#[derive(Default)]
pub(super) struct Mentions {
    pub(super) modules: BTreeSet<String>,
    names: BTreeSet<String>,
    /// What follows a dot or `from … import`.
    attributes: BTreeSet<String>,
}

impl Mentions {
    pub(super) fn of(body: &[Stmt]) -> Self {
        let mut mentions = Self::default();
        mentions.visit_body(body);
        mentions
    }

    pub(super) fn names(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub(super) fn is_reflective(&self) -> bool {
        self.names.iter().chain(&self.attributes).map(String::as_str).any(|name| {
            let is_special = name.starts_with("__") && name.ends_with("__");
            REFLECTIVE_NAMES.contains(&name) || is_special && !PLAIN_SPECIAL_NAMES.contains(&name)
        })
    }

    /// Follows the script's attributes, in any order, from the modules that it imports. By Python's custom, what can be
    /// changed has no hash.
    pub(super) fn reach_shared_state(&self, mut reached: Vec<PyObjectRef>, vm: &VirtualMachine) -> bool {
        const MOST_OBJECTS: usize = 1_000;

        let has_star = self.attributes.contains("*");
        let names = || self.attributes.iter().chain(self.names.iter().filter(|_| has_star));
        if names().any(|name| SETTINGS.contains(&name.as_str())) {
            return true;
        }
        let names: Vec<_> =
            names().filter(|name| !name.starts_with("__")).map(|name| vm.ctx.new_str(&**name)).collect();
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(owner) = reached.get(next).cloned() {
            next += 1;
            for value in names.iter().filter_map(|name| owner.get_attr(name, vm).ok()) {
                if value.hash(vm).is_err() || is_hidden_module(&value, vm) || reached.len() > MOST_OBJECTS {
                    return true;
                }
                if !is_scalar(&value, vm) && seen.insert(value.get_id()) {
                    reached.push(value);
                }
            }
        }
        false
    }
}

/// A method of a number or a text is a new object each time, and leads nowhere.
fn is_scalar(value: &PyObject, vm: &VirtualMachine) -> bool {
    let types = &vm.ctx.types;
    [types.str_type, types.int_type, types.float_type].iter().any(|scalar| value.class().is(*scalar))
}

fn is_hidden_module(value: &PyObject, vm: &VirtualMachine) -> bool {
    value.downcastable::<PyModule>()
        && !text_attribute(value, "__name__", vm).is_some_and(|name| modules::is_offered(&name))
}

/// Whether the object goes with the step: it is of the script's own making, or it is a decimal context. A script that
/// names one of the library's contexts runs alone, since they have no hash.
pub(super) fn is_own(object: &PyObject, vm: &VirtualMachine) -> bool {
    match text_attribute(object, "__module__", vm).as_deref() {
        Some("__main__") => true,
        Some("decimal") => &*object.class().name() == "Context",
        _ => false,
    }
}

fn text_attribute(object: &PyObject, name: &'static str, vm: &VirtualMachine) -> Option<String> {
    Some(object.get_attr(name, vm).ok()?.downcast_ref::<PyStr>()?.to_str()?.to_owned())
}

impl<'a> Visitor<'a> for Mentions {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                for module in import.names.iter().map(|alias| alias.name.as_str()) {
                    // `import a.b` gives the script `a`.
                    self.modules.extend(module.split('.').next().into_iter().chain([module]).map(String::from));
                }
            }
            Stmt::ImportFrom(import) => {
                let module = import.module.as_ref().map_or(".", |module| module.as_str());
                self.modules.insert(module.into());
                for name in import.names.iter().map(|alias| &alias.name) {
                    let inner = format!("{module}.{name}");
                    if BARE_PACKAGES.contains(&module) || modules::is_offered(&inner) {
                        self.modules.insert(inner);
                    }
                    self.attributes.insert(name.to_string());
                }
            }
            // The collector could call it during a later step.
            Stmt::FunctionDef(function) if function.name.as_str() == "__del__" => {
                self.names.insert(function.name.to_string());
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            // With the name spelled out, this is a dot.
            Expr::Call(call)
                if call.func.as_name_expr().is_some_and(|function| function.id == "getattr")
                    && let [owner, Expr::StringLiteral(name), ..] = &call.arguments.args[..]
                    && !owner.is_starred_expr() =>
            {
                self.attributes.insert(name.value.to_str().into());
                return self.visit_arguments(&call.arguments);
            }
            Expr::Name(name) => _ = self.names.insert(name.id.to_string()),
            Expr::Attribute(dot) => _ = self.attributes.insert(dot.attr.to_string()),
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }

    fn visit_pattern_keyword(&mut self, keyword: &'a PatternKeyword) {
        self.attributes.insert(keyword.attr.to_string());
        visitor::walk_pattern_keyword(self, keyword);
    }
}
