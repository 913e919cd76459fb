//! The time zones behind `zoneinfo`. They are those in the binary, so every node gives the same answers.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use rustpython_vm::VirtualMachine;
use rustpython_vm::builtins::PyUtf8StrRef;

use super::Module;

pub(super) fn define(module: &Module<'_>) {
    module.add("zone_names", |vm: &VirtualMachine| {
        vm.ctx.new_list(TimeZoneDatabase::bundled().available().map(|name| vm.new_pyobj(name.as_str())).collect())
    });
    module.add("zone_at_utc", |name: PyUtf8StrRef, seconds: i64| Some(at_utc(&zone(&name)?, clamped(seconds))));
    module.add("zone_at_local", |name: PyUtf8StrRef, seconds: i64, fold: bool| {
        Some(at_local(&zone(&name)?, clamped(seconds), fold))
    });
}

fn zone(name: &PyUtf8StrRef) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name.as_str()).ok().filter(|zone| !zone.is_unknown())
}

/// Python's last days are past jiff's.
fn clamped(seconds: i64) -> Timestamp {
    const LAST_SECOND: i64 = 253_402_000_000;
    Timestamp::from_second(seconds.min(LAST_SECOND)).unwrap_or_default()
}

/// Returns the offset, and whether the clocks show this time for the second time.
fn at_utc(zone: &TimeZone, moment: Timestamp) -> (i32, bool) {
    let offset = zone.to_offset(moment);
    let ambiguity = zone.to_ambiguous_timestamp(offset.to_datetime(moment)).offset();
    (offset.seconds(), matches!(ambiguity, AmbiguousOffset::Fold { after, .. } if after == offset))
}

/// Returns the offset, how much of it is summer time, and its name. `clock` is the local time, read as if it were UTC.
fn at_local(zone: &TimeZone, clock: Timestamp, fold: bool) -> (i32, i32, String) {
    // In a gap, the offset from one side gives a moment on the other.
    let to_moment = match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(clock)).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Fold { before, after } => [before, after][usize::from(fold)],
        AmbiguousOffset::Gap { before, after } => [after, before][usize::from(fold)],
    };
    let moment = clamped(clock.as_second() - i64::from(to_moment.seconds()));
    let info = zone.to_offset_info(moment);
    let offset = info.offset().seconds();
    let standard = info.dst().is_dst().then(|| zone.preceding(moment).find(|change| !change.dst().is_dst())).flatten();
    (offset, standard.map_or(0, |standard| offset - standard.offset().seconds()), info.abbreviation().to_owned())
}
