//! Compiles a script, and imports what it needs.

use ruff_python_ast::ModModule;
use rustpython_vm::builtins::PyCode;
use rustpython_vm::compiler::{self, CodeObject, CompileOpts, Mode};
use rustpython_vm::{PyObjectRef, PyRef};

use super::interpreter::Python;
use super::rewrite::rewrite;
use super::sharing::Mentions;
use super::{modules, step};
use crate::error::CodeError;

/// Frames of the user's code have this as their file's name.
pub(super) const FILE_NAME: &str = "<code>";

pub(super) struct Script {
    pub(super) code: PyRef<PyCode>,
    /// Every script has `json`, but only one that could use it pays for the import.
    pub(super) json: Option<PyObjectRef>,
    /// Whether it could change or inspect what steps share.
    pub(super) runs_alone: bool,
}

impl Script {
    pub(super) fn load(source: &str, python: &Python<'_>) -> Result<Self, CodeError> {
        let (code, mentions) = compile(source)?;
        let import = |name| python.import(name).map_err(|error| step::explain(&error, python.vm));
        let mut roots = mentions.modules.iter().map(|name| import(name)).collect::<Result<Vec<_>, _>>()?;
        let json = if mentions.names("json") || mentions.is_reflective() { Some(import("json")?) } else { None };
        roots.extend(json.clone());
        let runs_alone = mentions.is_reflective() || mentions.reach_shared_state(roots, python.vm);
        Ok(Self { code: python.vm.ctx.new_code(code), json, runs_alone })
    }
}

pub(super) fn check(source: &str) -> Result<(), CodeError> {
    compile(source).map(drop)
}

fn compile(source: &str) -> Result<(CodeObject, Mentions), CodeError> {
    let source = source.replace("\r\n", "\n");
    let ModModule { body, .. } = parse(&source)?;
    let mentions = Mentions::of(&body);
    mentions.modules.iter().try_for_each(|module| modules::require(module))?;
    let code = compiler::compile(&rewrite(&source, &body), Mode::Exec, FILE_NAME, CompileOpts::default());
    Ok((code.map_err(|error| not_python(error.python_location().0, &error))?, mentions))
}

fn parse(source: &str) -> Result<ModModule, CodeError> {
    let parsed = ruff_python_parser::parse_module(source).map_err(|error| {
        let line = source[..error.location.start().into()].matches('\n').count() + 1;
        not_python(line, &error.error)
    })?;
    Ok(parsed.into_syntax())
}

fn not_python(line: usize, why: &dyn std::fmt::Display) -> CodeError {
    CodeError::Syntax(format!("line {line} is not Python ({why})"))
}
