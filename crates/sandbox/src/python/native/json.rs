//! The fast paths of Python's `json`.

use std::fmt::Write;

use rustpython_vm::builtins::{PyDict, PyFloat, PyInt, PyStr, PyStrRef};
use rustpython_vm::{AsObject, FromArgs, PyObject, PyObjectRef, PyResult, VirtualMachine};

use super::Module;
use crate::python::values::{elements_of, items_of, to_python};

pub(super) fn define(module: &Module<'_>) {
    module.add("parse_json", parse);
    module.add("write_json", |value: PyObjectRef, style: Style, vm: &VirtualMachine| -> PyResult<String> {
        let mut writer = Writer { vm, style: &style, text: String::new(), open: Vec::new() };
        writer.write(&value, 0)?;
        Ok(writer.text)
    });
}

/// Returns `NotImplemented` for all but strict JSON. Python's own parser then reads it, or words the error.
fn parse(text: PyStrRef, vm: &VirtualMachine) -> PyResult {
    // serde_json gives keys with this start a meaning of its own.
    let text = text.to_str().filter(|text| !text.contains("$serde_json::"));
    match text.and_then(|text| serde_json::from_str(text).ok()) {
        Some(value) => to_python(value, vm),
        None => Ok(vm.ctx.not_implemented()),
    }
}

/// The arguments of `json.dumps`.
#[derive(FromArgs)]
struct Style {
    #[pyarg(positional)]
    default: PyObjectRef,
    #[pyarg(positional)]
    ensure_ascii: bool,
    #[pyarg(positional)]
    indent: Option<PyStrRef>,
    #[pyarg(positional)]
    key_separator: PyStrRef,
    #[pyarg(positional)]
    item_separator: PyStrRef,
    #[pyarg(positional)]
    sort_keys: bool,
    #[pyarg(positional)]
    skip_keys: bool,
    #[pyarg(positional)]
    allow_nan: bool,
}

struct Writer<'a> {
    vm: &'a VirtualMachine,
    style: &'a Style,
    text: String,
    /// The ids of the values that the current one is in.
    open: Vec<usize>,
}

impl Writer<'_> {
    fn write(&mut self, value: &PyObject, level: usize) -> PyResult<()> {
        let vm = self.vm;
        if let Some(text) = value.downcast_ref::<PyStr>() {
            self.write_text(text);
            return Ok(());
        }
        if let Some(literal) = self.literal(value)? {
            self.text += &literal;
            return Ok(());
        }
        if self.open.contains(&value.get_id()) {
            return Err(vm.new_value_error("Circular reference detected"));
        }
        self.open.push(value.get_id());
        vm.with_recursion("while encoding a JSON object", || {
            if let Some(items) = elements_of(value) {
                self.write_all(['[', ']'], &items, level, |this, item| this.write(item, level + 1))
            } else if value.downcastable::<PyDict>() {
                self.write_all(['{', '}'], &self.members_of(value)?, level, |this, (key, member)| {
                    this.write_text(key);
                    this.text += &this.style.key_separator.to_string_lossy();
                    this.write(member, level + 1)
                })
            } else {
                let stand_in = self.style.default.call((value.to_owned(),), vm)?;
                self.write(&stand_in, level)
            }
        })?;
        self.open.pop();
        Ok(())
    }

    /// Returns how `None`, a truth value or a number is written.
    fn literal(&self, value: &PyObject) -> PyResult<Option<String>> {
        let vm = self.vm;
        Ok(Some(if vm.is_none(value) {
            "null".into()
        } else if value.class().is(vm.ctx.types.bool_type) {
            value.is(&vm.ctx.true_value).to_string()
        } else if let Some(int) = value.downcast_ref::<PyInt>() {
            int.to_str_radix_10()
        } else if let Some(float) = value.downcast_ref::<PyFloat>() {
            let written = rustpython_vm::literal::float::to_string(float.to_f64());
            match written.as_str() {
                "nan" | "inf" | "-inf" if !self.style.allow_nan => {
                    let why = format!("Out of range float values are not JSON compliant: {written}");
                    return Err(vm.new_value_error(why));
                }
                "nan" => "NaN".into(),
                "inf" | "-inf" => written.replace("inf", "Infinity"),
                _ => written,
            }
        } else {
            return Ok(None);
        }))
    }

    fn members_of(&self, dict: &PyObject) -> PyResult<Vec<(PyStrRef, PyObjectRef)>> {
        let vm = self.vm;
        let mut items = items_of(dict, vm)?;
        if self.style.sort_keys {
            let keys: PyObjectRef = vm.ctx.new_list(items.into_iter().map(|(key, _)| key).collect()).into();
            vm.call_method(&keys, "sort", ())?;
            items = vm.extract_elements_with(&keys, |key| Ok((key.clone(), dict.get_item(&*key, vm)?)))?;
        }
        let mut members = Vec::with_capacity(items.len());
        for (key, member) in items {
            match key.downcast::<PyStr>() {
                Ok(text) => members.push((text, member)),
                Err(key) if let Some(literal) = self.literal(&key)? => members.push((vm.ctx.new_str(literal), member)),
                Err(_) if self.style.skip_keys => {}
                Err(key) => {
                    let why = format!("keys must be str, int, float, bool or None, not {}", key.class().name());
                    return Err(vm.new_type_error(why));
                }
            }
        }
        Ok(members)
    }

    fn write_all<T>(
        &mut self,
        [opening, closing]: [char; 2],
        items: &[T],
        level: usize,
        write: impl Fn(&mut Self, &T) -> PyResult<()>,
    ) -> PyResult<()> {
        self.text.push(opening);
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.text += &self.style.item_separator.to_string_lossy();
            }
            self.break_line(level + 1);
            write(self, item)?;
        }
        if !items.is_empty() {
            self.break_line(level);
        }
        self.text.push(closing);
        Ok(())
    }

    fn break_line(&mut self, level: usize) {
        if let Some(indent) = &self.style.indent {
            self.text.push('\n');
            self.text += &indent.to_string_lossy().repeat(level);
        }
    }

    fn write_text(&mut self, text: &PyStr) {
        self.text.push('"');
        for point in text.as_wtf8().code_points() {
            match point.to_char() {
                Some('"') => self.text += "\\\"",
                Some('\\') => self.text += "\\\\",
                Some('\n') => self.text += "\\n",
                Some('\r') => self.text += "\\r",
                Some('\t') => self.text += "\\t",
                Some('\u{8}') => self.text += "\\b",
                Some('\u{c}') => self.text += "\\f",
                Some(plain @ ' '..='~') => self.text.push(plain),
                Some(plain @ '\u{7f}'..) if !self.style.ensure_ascii => self.text.push(plain),
                Some(other) => other.encode_utf16(&mut [0; 2]).iter().for_each(|unit| self.escape((*unit).into())),
                None => self.escape(point.to_u32()),
            }
        }
        self.text.push('"');
    }

    fn escape(&mut self, unit: u32) {
        write!(self.text, "\\u{unit:04x}").expect("a string takes any text");
    }
}
