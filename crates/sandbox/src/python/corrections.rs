//! Replaces the methods of built-in types for which RustPython 0.5 does not give CPython's results.
//!
//! Most replacements are in `library/own__corrections.py`. They are called only for the arguments that need them.

use rustpython_vm::builtins::{PyFloat, PyInt, PyStr, PyType};
use rustpython_vm::function::FuncArgs;
use rustpython_vm::protocol::PyNumberBinaryFunc;
use rustpython_vm::{AsObject, Py, PyObject, PyObjectRef, PyResult, VirtualMachine};
use unicode_general_category::get_general_category;

pub(super) fn apply(vm: &VirtualMachine) -> PyResult<()> {
    let types = &vm.ctx.types;
    let module = vm.import("_corrections", 0)?;
    let divert = |class, method, replacement: &'static str, is_needed| -> PyResult<()> {
        divert(class, method, module.get_attr(replacement, vm)?, is_needed, vm)
    };
    for method in ["split", "rsplit", "strip", "swapcase", "zfill"] {
        divert(types.str_type, method, method, is_beyond_ascii)?;
    }
    for method in ["count", "replace"] {
        divert(types.str_type, method, method, |call| text_at(call, 1) == Some(""))?;
    }
    divert(types.str_type, "__format__", "format_text", |call| {
        text_at(call, 1).is_some_and(|spec| spec.contains('.'))
    })?;
    divert(types.bool_type, "__format__", "format_truth", |call| text_at(call, 1) != Some(""))?;
    divert(types.float_type, "__format__", "format_float", |call| {
        text_at(call, 1).is_some_and(|spec| spec.ends_with(|last: char| last.is_ascii_digit() || ",_".contains(last)))
    })?;
    for class in [types.dict_type, types.dict_keys_type, types.dict_values_type, types.dict_items_type] {
        divert(class, "__reversed__", "reverse", |_| true)?;
    }
    allow_two_exceptions_as_bases(vm);
    correct_rounding(vm)?;
    correct_division(types.float_type);
    types.str_type.slots.repr.store(Some(|text, vm| {
        let text = text.downcast_ref::<PyStr>().ok_or_else(|| vm.new_type_error("a str is required"))?;
        Ok(vm.ctx.new_str(quoted(text)))
    }));
    Ok(())
}

/// The replacement gets the original method as its first argument.
fn divert(
    class: &'static Py<PyType>,
    method: &'static str,
    replacement: PyObjectRef,
    is_needed: fn(&FuncArgs) -> bool,
    vm: &VirtualMachine,
) -> PyResult<()> {
    let original = class.as_object().get_attr(method, vm)?;
    let diverted = vm.new_method(method, class, move |mut call: FuncArgs, vm: &VirtualMachine| {
        if !is_needed(&call) {
            return original.call(call, vm);
        }
        call.prepend_arg(original.clone());
        replacement.call(call, vm)
    });
    class.set_str_attr(method, diverted, &*vm.ctx);
    Ok(())
}

fn text_at(call: &FuncArgs, place: usize) -> Option<&str> {
    call.args.get(place)?.downcast_ref::<PyStr>()?.to_str()
}

fn is_beyond_ascii(call: &FuncArgs) -> bool {
    call.args.iter().any(|argument| argument.downcast_ref::<PyStr>().is_some_and(|text| !text.isascii()))
}

/// A class with two bases can be made only if both are made in the same way. `decimal.DivisionByZero` is such a class.
fn allow_two_exceptions_as_bases(vm: &VirtualMachine) {
    let all = &vm.ctx.exceptions;
    let make = all.exception_type.slots.new.load();
    for class in [
        all.arithmetic_error,
        all.assertion_error,
        all.attribute_error,
        all.index_error,
        all.key_error,
        all.lookup_error,
        all.not_implemented_error,
        all.overflow_error,
        all.runtime_error,
        all.type_error,
        all.value_error,
        all.zero_division_error,
    ] {
        class.slots.new.store(make);
    }
}

/// The original multiplies by a power of ten first, and so rounds 2.675 up although it is a little less than that.
fn correct_rounding(vm: &VirtualMachine) -> PyResult<()> {
    let class = vm.ctx.types.float_type;
    let original = class.as_object().get_attr("__round__", vm)?;
    let round = vm.new_method("__round__", class, move |call: FuncArgs, vm: &VirtualMachine| {
        if let [number, places] = &call.args[..]
            && let Some(number) = number.downcast_ref::<PyFloat>()
            && let Some(Ok(places)) = places.downcast_ref::<PyInt>().map(|places| u8::try_from(places.as_bigint()))
            && let Ok(rounded) = format!("{:.*}", usize::from(places), number.to_f64()).parse()
        {
            return Ok(vm.ctx.new_float(rounded).into());
        }
        original.call(call, vm)
    });
    class.set_str_attr("__round__", round, &*vm.ctx);
    Ok(())
}

/// The originals make `0.5 // 0.1` five, and `4.0 % -2` minus two.
fn correct_division(float: &Py<PyType>) {
    let slots = &float.slots.as_number;
    let quotient: PyNumberBinaryFunc = |a, b, vm| divide(a, b, vm, |both| vm.new_pyobj(both.0));
    let remainder: PyNumberBinaryFunc = |a, b, vm| divide(a, b, vm, |both| vm.new_pyobj(both.1));
    let both: PyNumberBinaryFunc = |a, b, vm| divide(a, b, vm, |both| vm.new_pyobj(both));
    for (left, right, function) in [
        (&slots.floor_divide, &slots.right_floor_divide, quotient),
        (&slots.remainder, &slots.right_remainder, remainder),
        (&slots.divmod, &slots.right_divmod, both),
    ] {
        left.store(Some(function));
        right.store(Some(function));
    }
}

fn divide(a: &PyObject, b: &PyObject, vm: &VirtualMachine, pick: impl Fn((f64, f64)) -> PyObjectRef) -> PyResult {
    if ![a, b].iter().all(|side| side.downcastable::<PyFloat>() || side.downcastable::<PyInt>()) {
        return Ok(vm.ctx.not_implemented());
    }
    let (a, b) = (a.try_float(vm)?.to_f64(), b.try_float(vm)?.to_f64());
    if b == 0.0 {
        return Err(vm.new_zero_division_error("division by zero"));
    }
    let mut remainder = a % b;
    let mut quotient = ((a - remainder) / b).round();
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) {
        remainder += b;
        quotient -= 1.0;
    }
    Ok(pick((if quotient == 0.0 { quotient.copysign(a / b) } else { quotient }, remainder.copysign(b))))
}

/// The original's tables are from 2017, so it takes newer emoji for unprintable.
fn quoted(text: &PyStr) -> String {
    let has = |quote| text.as_bytes().contains(&quote);
    let quote = if has(b'\'') && !has(b'"') { '"' } else { '\'' };
    let is_printable = |character| !get_general_category(character).abbreviation().starts_with(['C', 'Z']);
    let mut written = String::from(quote);
    for point in text.as_wtf8().code_points() {
        match (point.to_char(), point.to_u32()) {
            (Some(special), _) if special == quote || "\\\n\r\t".contains(special) => {
                written.extend(special.escape_default())
            }
            (Some(plain @ ' '..='~'), _) => written.push(plain),
            (Some(plain), _) if is_printable(plain) => written.push(plain),
            (_, number @ ..0x100) => written += &format!("\\x{number:02x}"),
            (_, number @ ..0x1_0000) => written += &format!("\\u{number:04x}"),
            (_, number) => written += &format!("\\U{number:08x}"),
        }
    }
    written.push(quote);
    written
}
