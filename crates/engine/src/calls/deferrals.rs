//! When a call is made again without its run hearing of it, and after how long.

use std::time::Duration;

use synapse_base::limits::{CALL_TRIES, LONGEST_RETRY_AFTER};
use synapse_store::jobs::Deferral;
use synapse_tasks::{Busy, doubling_wait};

const SECOND: Duration = Duration::from_secs(1);

/// The error is a sentence that says why the call is not made again.
pub(super) fn after_refusal(failed_tries: u32, busy: Busy) -> Result<Deferral, String> {
    check_tries(failed_tries)?;
    let Some(asked) = busy.retry_after else {
        // The waits add up to more than two minutes, because many limits are counted by the minute.
        return Ok(Deferral { wait: doubling_wait(SECOND, 30 * SECOND, failed_tries), host_pause: Some(SECOND) });
    };
    if asked > LONGEST_RETRY_AFTER {
        let asked = asked.as_secs();
        return Err(format!(
            "It asked for a wait of {asked} s, and a call waits {} s at most.",
            LONGEST_RETRY_AFTER.as_secs()
        ));
    }
    // A host that asks for no wait at all would otherwise use up the tries at once.
    let wait = asked.max(doubling_wait(SECOND / 20, SECOND, failed_tries));
    Ok(Deferral { wait, host_pause: Some(asked) })
}

/// This is for a call that was not sent, or whose repeat is harmless.
pub(super) fn after_failure(failed_tries: u32) -> Result<Deferral, String> {
    check_tries(failed_tries)?;
    Ok(Deferral { wait: doubling_wait(SECOND / 4, 8 * SECOND, failed_tries), host_pause: None })
}

fn check_tries(failed_tries: u32) -> Result<(), String> {
    if failed_tries + 1 < CALL_TRIES { Ok(()) } else { Err(format!("It was tried {CALL_TRIES} times.")) }
}
