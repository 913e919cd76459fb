//! The functions of `math` that work on floats.

use pymath::math;
use rustpython_vm::function::{ArgIntoFloat, ArgIterable, PosArgs};
use rustpython_vm::{PyObjectRef, PyResult, VirtualMachine};

use super::Module;

type Outcome = pymath::Result<f64>;
type OfOne = fn(f64) -> Outcome;
type OfTwo = fn(f64, f64) -> Outcome;

#[rustfmt::skip]
const OF_ONE: &[(&str, OfOne)] = &[
    ("acos", math::acos), ("acosh", math::acosh), ("asin", math::asin), ("asinh", math::asinh), ("atan", math::atan),
    ("atanh", math::atanh), ("cbrt", math::cbrt), ("cos", math::cos), ("cosh", math::cosh), ("erf", math::erf),
    ("erfc", math::erfc), ("exp", math::exp), ("exp2", math::exp2), ("expm1", math::expm1), ("fabs", math::fabs),
    ("gamma", math::gamma), ("lgamma", math::lgamma), ("log1p", math::log1p), ("sin", math::sin), ("sinh", math::sinh),
    ("sqrt", math::sqrt), ("tan", math::tan), ("tanh", math::tanh),
    ("float_log", |x| math::log(x, None)), ("float_log2", math::log2), ("float_log10", math::log10),
    ("degrees", |x| Ok(math::degrees(x))), ("radians", |x| Ok(math::radians(x))), ("ulp", |x| Ok(math::ulp(x))),
];

#[rustfmt::skip]
const OF_TWO: &[(&str, OfTwo)] = &[
    ("atan2", math::atan2), ("copysign", math::copysign), ("fmod", math::fmod), ("pow", math::pow),
    ("remainder", math::remainder), ("nextafter", |x, y| Ok(math::nextafter(x, y, None))),
];

pub(super) fn define(module: &Module<'_>) {
    for &(name, function) in OF_ONE {
        module.add(name, move |x: ArgIntoFloat, vm: &VirtualMachine| checked(function(x.into_float()), vm));
    }
    for &(name, function) in OF_TWO {
        module.add(name, move |x: ArgIntoFloat, y: ArgIntoFloat, vm: &VirtualMachine| {
            checked(function(x.into_float(), y.into_float()), vm)
        });
    }
    for (name, test) in
        [("isfinite", f64::is_finite as fn(f64) -> bool), ("isinf", f64::is_infinite), ("isnan", f64::is_nan)]
    {
        module.add(name, move |x: ArgIntoFloat| test(x.into_float()));
    }
    for (name, method) in [("ceil", "__ceil__"), ("floor", "__floor__"), ("trunc", "__trunc__")] {
        module.add(name, move |x: PyObjectRef, vm: &VirtualMachine| match x.get_attr(method, vm).is_ok() {
            true => vm.call_method(&x, method, ()),
            false => vm.call_method(&vm.new_pyobj(x.try_into_value::<ArgIntoFloat>(vm)?.into_float()), method, ()),
        });
    }
    module.add("frexp", |x: ArgIntoFloat| math::frexp(x.into_float()));
    module.add("modf", |x: ArgIntoFloat| math::modf(x.into_float()));
    module.add("ldexp", |x: ArgIntoFloat, power: i32, vm: &VirtualMachine| {
        checked(math::ldexp(x.into_float(), power), vm)
    });
    module.add("hypot", |sides: PosArgs<ArgIntoFloat>| math::hypot(&ArgIntoFloat::vec_into_f64(sides.into_vec())));
    module.add("fsum", |terms: ArgIterable<ArgIntoFloat>, vm: &VirtualMachine| {
        checked(math::fsum(ArgIntoFloat::vec_into_f64(terms.iter(vm)?.collect::<PyResult<_>>()?)), vm)
    });
}

fn checked(outcome: Outcome, vm: &VirtualMachine) -> PyResult<f64> {
    outcome.map_err(|error| match error {
        pymath::Error::EDOM => vm.new_value_error("math domain error"),
        pymath::Error::ERANGE => vm.new_overflow_error("math range error"),
    })
}
