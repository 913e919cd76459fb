//! The calendar's arithmetic, for `datetime`.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use rustpython_vm::builtins::PyInt;
use rustpython_vm::function::FuncArgs;
use rustpython_vm::{PyResult, VirtualMachine};

use super::Module;

/// This has the ordinal 0.
const DAY_ZERO: Date = Date::constant(0, 12, 31);
const SECONDS_A_DAY: i64 = 86_400;
const DAYS_IN_400_YEARS: i64 = 146_097;

pub(super) fn define(module: &Module<'_>) {
    module.add("is_a_date", |call: FuncArgs, vm: &VirtualMachine| integers(&call, vm).and_then(date).is_some());
    module.add("is_a_time", |call: FuncArgs, vm: &VirtualMachine| {
        integers(&call, vm).is_some_and(|[hour, minute, second, micro, fold]| {
            time([hour, minute, second, micro]).is_some() && matches!(fold, 0 | 1)
        })
    });
    module.add("ordinal_of", |year: i32, month: i32, day: i32| {
        // The calendar repeats, and `isocalendar` asks for a year past the last.
        let date = date([400 + year % 400, month, day])?;
        Some(date.duration_since(DAY_ZERO).as_secs() / SECONDS_A_DAY + i64::from(year / 400 - 1) * DAYS_IN_400_YEARS)
    });
    module.add("date_of", |ordinal: i32, vm: &VirtualMachine| -> PyResult<_> {
        let date = DAY_ZERO.checked_add(SignedDuration::from_hours(24 * i64::from(ordinal)));
        date.map(|date| (date.year(), date.month(), date.day())).map_err(|_| vm.new_value_error("date is out of range"))
    });
    module.add("span_of", |call: FuncArgs, vm: &VirtualMachine| span_of(integers(&call, vm)?));
    module.add("shifted", |call: FuncArgs, vm: &VirtualMachine| {
        let at = shifted(integers(&call, vm)?)?;
        Some((at.year(), at.month(), at.day(), at.hour(), at.minute(), at.second(), at.subsec_nanosecond() / 1000))
    });
}

/// Returns `None` unless all the arguments are plain, small integers.
fn integers<const N: usize>(call: &FuncArgs, vm: &VirtualMachine) -> Option<[i32; N]> {
    let mut integers = [0; N];
    for (place, integer) in integers.iter_mut().enumerate() {
        *integer = call.args.get(place)?.downcast_ref_if_exact::<PyInt>(vm)?.as_bigint().try_into().ok()?;
    }
    Some(integers)
}

fn date([year, month, day]: [i32; 3]) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok().filter(|date| *date > DAY_ZERO)
}

fn time([hour, minute, second, micro]: [i32; 4]) -> Option<Time> {
    Time::new(hour.try_into().ok()?, minute.try_into().ok()?, second.try_into().ok()?, micro.checked_mul(1000)?).ok()
}

/// Returns the days, the seconds and the microseconds.
fn span_of(units: [i32; 7]) -> Option<(i64, i64, i64)> {
    let [weeks, days, hours, minutes, seconds, millis, micros] = units.map(i64::from);
    let micros = millis * 1000 + micros;
    let seconds = (((weeks * 7 + days) * 24 + hours) * 60 + minutes) * 60 + seconds + micros.div_euclid(1_000_000);
    let days = seconds.div_euclid(SECONDS_A_DAY);
    (days.abs() < 1_000_000_000).then_some((days, seconds.rem_euclid(SECONDS_A_DAY), micros.rem_euclid(1_000_000)))
}

fn shifted([year, month, day, hour, minute, second, micro, days, seconds, micros]: [i32; 10]) -> Option<DateTime> {
    let start = date([year, month, day])?.to_datetime(time([hour, minute, second, micro])?);
    let span = SignedDuration::new(i64::from(days) * SECONDS_A_DAY + i64::from(seconds), micros.checked_mul(1000)?);
    start.checked_add(span).ok().filter(|end| end.date() > DAY_ZERO)
}
