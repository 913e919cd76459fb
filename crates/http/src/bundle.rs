//! The limits of a request that holds a bundle, which may be larger than other JSON.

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

/// Counts about how many values some JSON has, without building them.
fn count_values(json: &[u8]) -> usize {
    let mut count = 0;
    let mut is_in_text = false;
    let mut previous = b' ';
    let mut bytes = json.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if is_in_text => _ = bytes.next(),
            b'"' => is_in_text = !is_in_text,
            _ if is_in_text || byte.is_ascii_whitespace() => continue,
            // Each value is followed by a comma or a closing bracket.
            b',' | b']' | b'}' if !matches!(previous, b'[' | b'{') => count += 1,
            _ => {}
        }
        previous = byte;
    }
    count
}
