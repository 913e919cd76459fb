//! The limits of a request that holds a bundle, which may be larger than other JSON.

use synapse_base::json::count_values;
use synapse_base::limits::{BUNDLE_BYTES, BUNDLE_VALUES, MIB};
use synapse_base::{Result, refuse};

/// A request may also name each entry of its bundle. One of the usual size can hold as many values, so this one takes
/// little more memory than that can.
const MOST_VALUES: usize = 2 * BUNDLE_VALUES;

pub(crate) fn ensure_few_enough_values(bytes: &[u8]) -> Result<()> {
    if count_values(bytes) > MOST_VALUES {
        refuse!(
            LimitExceeded,
            "The bundle is past the limit of {} MiB or {BUNDLE_VALUES} values. Import it in parts.",
            BUNDLE_BYTES / MIB
        );
    }
    Ok(())
}
