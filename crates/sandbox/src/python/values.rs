//! Converts between JSON and Python's values.

use rustpython_vm::builtins::{PyBaseExceptionRef, PyDict, PyFloat, PyInt, PyList, PyStr, PyTuple};
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine};
use serde_json::{Number, Value};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::numbers;

use super::interpreter::Python;

/// Why a value did not become JSON.
pub(super) enum Unfit {
    /// This is the end of a sentence about the value.
    Because(String),
    Raised(PyBaseExceptionRef),
}

impl From<PyBaseExceptionRef> for Unfit {
    fn from(error: PyBaseExceptionRef) -> Self {
        Self::Raised(error)
    }
}

pub(super) fn to_python(value: Value, vm: &VirtualMachine) -> PyResult {
    Ok(match value {
        Value::Null => vm.ctx.none(),
        Value::Bool(truth) => vm.ctx.new_bool(truth).into(),
        Value::Number(number) if let Some(int) = number.as_i64() => vm.ctx.new_int(int).into(),
        Value::Number(number) if numbers::is_integer(&number) => {
            vm.ctx.types.int_type.as_object().call((number.to_string(),), vm)?
        }
        Value::Number(number) => vm.ctx.new_float(numbers::nearest_float(&number)).into(),
        Value::String(text) => vm.ctx.new_str(text).into(),
        Value::Array(items) => {
            vm.ctx.new_list(items.into_iter().map(|item| to_python(item, vm)).collect::<PyResult<_>>()?).into()
        }
        Value::Object(members) => {
            let dict = vm.ctx.new_dict();
            for (key, member) in members {
                dict.set_item(&*vm.ctx.new_str(key), to_python(member, vm)?, vm)?;
            }
            dict.into()
        }
    })
}

pub(super) fn to_json(object: &PyObject, python: &Python<'_>) -> Result<Value, Unfit> {
    Converter { python, open: Vec::new() }.convert(object)
}

/// A subclass of `dict` may keep an order of its own, as `OrderedDict` does.
pub(super) fn items_of(dict: &PyObject, vm: &VirtualMachine) -> PyResult<Vec<(PyObjectRef, PyObjectRef)>> {
    if let Some(dict) = dict.downcast_ref_if_exact::<PyDict>(vm) {
        return Ok(dict.items_vec());
    }
    let items = vm.call_method(dict, "items", ())?;
    vm.extract_elements_with(&items, |pair| Ok((pair.get_item(&0_usize, vm)?, pair.get_item(&1_usize, vm)?)))
}

/// The items of a list or a tuple.
pub(super) fn elements_of(object: &PyObject) -> Option<Vec<PyObjectRef>> {
    let of_list = object.downcast_ref::<PyList>().map(|list| list.borrow_vec().to_vec());
    of_list.or_else(|| object.downcast_ref::<PyTuple>().map(|tuple| tuple.as_slice().to_vec()))
}

struct Converter<'a> {
    python: &'a Python<'a>,
    /// The ids of the lists and dicts that the current value is in.
    open: Vec<usize>,
}

impl Converter<'_> {
    fn convert(&mut self, object: &PyObject) -> Result<Value, Unfit> {
        if let Some(value) = self.convert_if_plain(object)? {
            return Ok(value);
        }
        let vm = self.python.vm;
        if let Some(digits) = vm.option_if_none(self.python.call("digits_of", (object.to_owned(),))?) {
            return digits.str(vm)?.to_string_lossy().parse().map(Value::Number).map_err(|_| not_finite());
        }
        let plain = self.python.call("plain", (object.to_owned(),))?;
        self.convert_if_plain(&plain)?.ok_or_else(|| {
            let class = object.class().name();
            Unfit::Because(format!("holds a {class}, which JSON cannot; turn it into text, a number, a list or a dict"))
        })
    }

    fn convert_if_plain(&mut self, object: &PyObject) -> Result<Option<Value>, Unfit> {
        let vm = self.python.vm;
        Ok(Some(if let Some(text) = object.downcast_ref::<PyStr>() {
            text.to_string_lossy().into()
        } else if vm.is_none(object) {
            Value::Null
        } else if object.class().is(vm.ctx.types.bool_type) {
            object.is(&vm.ctx.true_value).into()
        } else if let Some(int) = object.downcast_ref::<PyInt>() {
            Value::Number(int.to_str_radix_10().parse().expect("an integer's digits are a number"))
        } else if let Some(float) = object.downcast_ref::<PyFloat>() {
            Number::from_f64(float.to_f64()).ok_or_else(not_finite)?.into()
        } else if let Some(items) = elements_of(object) {
            self.within(object, |this| items.iter().map(|item| this.convert(item)).collect())?
        } else if object.downcastable::<PyDict>() {
            let items = items_of(object, vm)?;
            self.within(object, |this| {
                items.iter().map(|(key, value)| Ok((this.key_text(key)?, this.convert(value)?))).collect()
            })?
        } else {
            return Ok(None);
        }))
    }

    fn within(
        &mut self,
        container: &PyObject,
        convert: impl FnOnce(&mut Self) -> Result<Value, Unfit>,
    ) -> Result<Value, Unfit> {
        if self.open.contains(&container.get_id()) {
            return Err(Unfit::Because("holds itself, which JSON cannot".into()));
        }
        if self.open.len() >= JSON_DEPTH {
            return Err(Unfit::Because(format!("nests deeper than the limit of {JSON_DEPTH} levels")));
        }
        self.open.push(container.get_id());
        let converted = convert(self);
        self.open.pop();
        converted
    }

    fn key_text(&self, key: &PyObject) -> PyResult<String> {
        if let Some(text) = key.downcast_ref::<PyStr>() {
            return Ok(text.to_string_lossy().into());
        }
        Ok(self.python.call("plain", (key.to_owned(),))?.str(self.python.vm)?.to_string_lossy().into())
    }
}

fn not_finite() -> Unfit {
    Unfit::Because("holds nan or inf, which JSON cannot".into())
}
