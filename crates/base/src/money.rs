//! Exact amounts of money. Each is a whole number of small units, so a sum does not depend on its order.
//!
//! In JSON and in messages, an amount is a plain number of dollars or credits.

use std::fmt;
use std::ops::AddAssign;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::numbers;

const NANOS_A_DOLLAR: f64 = 1e9;
const MILLIONTHS_A_CREDIT: f64 = 1e6;

/// An amount of US dollars, in whole billionths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(i64);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub const fn nanos(self) -> i64 {
        self.0
    }

    /// Returns the nearest amount that the type can hold.
    pub fn from_f64(dollars: f64) -> Self {
        Self((dollars * NANOS_A_DOLLAR).round() as i64)
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / NANOS_A_DOLLAR
    }
}

/// An amount of a billing plan's credits, in whole millionths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Credits(i64);

impl Credits {
    pub const ZERO: Self = Self(0);

    pub const fn from_millionths(millionths: i64) -> Self {
        Self(millionths)
    }

    pub const fn millionths(self) -> i64 {
        self.0
    }

    /// Returns the nearest amount that the type can hold.
    pub fn from_f64(credits: f64) -> Self {
        Self((credits * MILLIONTHS_A_CREDIT).round() as i64)
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / MILLIONTHS_A_CREDIT
    }
}

/// Implements what both kinds of money do in the same way.
macro_rules! impl_amount {
    ($amount:ty) => {
        /// The sum saturates, because a provider's report of usage may hold any number.
        impl AddAssign for $amount {
            fn add_assign(&mut self, more: Self) {
                self.0 = self.0.saturating_add(more.0);
            }
        }

        impl fmt::Display for $amount {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f64(), formatter)
            }
        }

        impl Serialize for $amount {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_f64(self.to_f64())
            }
        }

        impl<'de> Deserialize<'de> for $amount {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                // A plain `f64` cannot be read below `flatten`; see the `numbers` module.
                match numbers::optional_float(deserializer)? {
                    Some(amount) => Ok(Self::from_f64(amount)),
                    None => Err(D::Error::custom("an amount of money must be a number")),
                }
            }
        }
    };
}

impl_amount!(Usd);
impl_amount!(Credits);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_exact_and_is_written_as_a_plain_number() {
        let mut sum = Usd::from_f64(0.1);
        sum += Usd::from_f64(0.2);
        assert_eq!(sum, Usd::from_nanos(300_000_000));
        assert_eq!(serde_json::to_string(&sum).unwrap(), "0.3");
        assert_eq!(format!("{sum} {sum:.4}"), "0.3 0.3000");
        assert_eq!(serde_json::to_string(&Credits::from_millionths(2_000_000)).unwrap(), "2.0");
    }

    #[test]
    fn any_json_number_is_read_even_below_flatten() {
        #[derive(Deserialize)]
        struct Inner {
            usd: Usd,
            credits: Credits,
        }
        #[derive(Deserialize)]
        struct Outer {
            #[serde(flatten)]
            inner: Inner,
        }
        let outer: Outer = serde_json::from_str(r#"{"usd": 0.30000000000000004, "credits": 2}"#).unwrap();
        assert_eq!(outer.inner.usd.nanos(), 300_000_000);
        assert_eq!(outer.inner.credits.millionths(), 2_000_000);
    }
}
