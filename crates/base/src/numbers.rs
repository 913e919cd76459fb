//! JSON's numbers, which keep the digits that they were written with.
//!
//! That is serde_json's `arbitrary_precision`, and it has three consequences:
//! - `==` compares digits, so `1.0` and `1.00` differ. Use [`compare`] or [`json::same`](crate::json::same).
//! - serde buffers what is below `flatten`, `untagged` or `tag`. An `f64` there must be read with [`optional_float`].
//! - That buffer takes an integer past 64 bits from text, but not from a `Value`.

use std::cmp::Ordering;

use serde::de::{Error, Unexpected};
use serde::{Deserialize, Deserializer};
use serde_json::Number;

/// Whether the number is written with neither a fraction nor an exponent.
pub fn is_integer(number: &Number) -> bool {
    !number.to_string().contains(['.', 'e', 'E'])
}

/// The nearest float, which is infinite for a number past the largest.
pub fn nearest_float(number: &Number) -> f64 {
    number.to_string().parse().unwrap_or_default()
}

/// Whether the number has the same value after it has been made a float and written again.
pub fn survives_as_float(number: &Number) -> bool {
    number.as_f64().and_then(Number::from_f64).is_some_and(|float| compare(&float, number).is_eq())
}

/// The order of two numbers' exact values.
pub fn compare(a: &Number, b: &Number) -> Ordering {
    let a = Decimal::of(a);
    let b = Decimal::of(b);
    let by_size = (a.exponent, &a.digits).cmp(&(b.exponent, &b.digits));
    a.sign.cmp(&b.sign).then(if a.sign < 0 { by_size.reverse() } else { by_size })
}

/// `sign` × 0.`digits` × 10 ^ `exponent`. The digits neither start nor end with a zero.
#[derive(Default)]
struct Decimal {
    sign: i8,
    digits: String,
    exponent: i64,
}

impl Decimal {
    fn of(number: &Number) -> Self {
        let written = number.to_string();
        let sign = if written.starts_with('-') { -1 } else { 1 };
        let unsigned = written.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = format!("{whole}{fraction}");
        let digits = all_digits.trim_start_matches('0');
        if digits.is_empty() {
            return Self::default();
        }
        let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i64::MIN } else { i64::MAX });
        let digits_before_point = digits.len() as i64 - fraction.len() as i64;
        Self {
            sign,
            digits: digits.trim_end_matches('0').into(),
            exponent: exponent.saturating_add(digits_before_point),
        }
    }
}

/// Reads a float that serde has buffered. Use it with `#[serde(default, deserialize_with = "…")]`.
pub fn optional_float<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let too_large = || D::Error::invalid_value(Unexpected::Other("a huge number"), &"a smaller number");
    let number = Option::<Number>::deserialize(deserializer)?;
    number.map(|number| number.as_f64().ok_or_else(too_large)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(written: &str) -> Number {
        written.parse().unwrap()
    }

    #[test]
    fn numbers_are_ordered_by_value_however_they_are_written() {
        let rising = ["-1e3", "-2.5", "-0.01", "0", "1e-7", "0.5", "1", "1.01", "9", "10", "18446744073709551615"];
        for (position, a) in rising.iter().enumerate() {
            for (other_position, b) in rising.iter().enumerate() {
                assert_eq!(compare(&number(a), &number(b)), position.cmp(&other_position), "{a} and {b}");
            }
        }
        for (a, b) in [("1.0", "1.00"), ("100", "1E+2"), ("-0.0", "0"), ("0.050", "5e-2")] {
            assert!(compare(&number(a), &number(b)).is_eq(), "{a} and {b}");
        }
    }
}
