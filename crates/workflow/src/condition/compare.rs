//! Equality and order of Python's values, and the searches that rest on them.

use std::borrow::Borrow;
use std::cmp::Ordering;

use serde_json::Value;
use synapse_base::numbers;

use super::Raised;
use super::meter::Meter;
use super::object::Py;
use crate::work::COMPARED_ITEM;

impl Py<'_> {
    /// Returns the value under `key` of a dict. Anything but a dict is an error.
    pub(super) fn lookup(&self, key: &Self, meter: &Meter) -> Result<Option<Self>, Raised> {
        key.check_hashable()?;
        match self {
            Self::Stored(Value::Object(members)) => {
                meter.spend_on(key)?;
                Ok(key.text().ok().and_then(|key| members.get(key)).map(Self::from))
            }
            Self::Dict(pairs) => {
                let position = key.position_among(pairs.iter().map(|(other, _)| other), meter)?;
                Ok(position.map(|position| pairs[position].1.clone()))
            }
            other => other.type_error("is not a dict"),
        }
    }

    /// Finds the first of `items` that equals this value.
    pub(super) fn position_among(
        &self,
        items: impl IntoIterator<Item = impl Borrow<Self>>,
        meter: &Meter,
    ) -> Result<Option<usize>, Raised> {
        for (position, item) in items.into_iter().enumerate() {
            if self.equals(item.borrow(), meter)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    pub(super) fn equals(&self, other: &Self, meter: &Meter) -> Result<bool, Raised> {
        meter.spend(COMPARED_ITEM)?;
        Ok(match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Long(a), Self::Long(b)) => numbers::compare(a, b).is_eq(),
            (Self::Str(a), Self::Str(b)) if a.len() == b.len() => {
                meter.spend(a.len())?;
                a == b
            }
            (Self::List(a), Self::List(b)) | (Self::Tuple(a), Self::Tuple(b)) => {
                a.len() == b.len() && first_difference(a, b, meter)?.is_none()
            }
            (Self::Set(_), Self::Set(_)) => self.order(other, meter)? == Some(Ordering::Equal),
            (Self::Dict(pairs), dict @ (Self::Dict(_) | Self::Stored(Value::Object(_)))) => {
                dict.len() == Some(pairs.len()) && dict.has_all(pairs, meter)?
            }
            (Self::Stored(_), _) if self.type_name() == other.type_name() && self.len() == other.len() => {
                self.opened(meter)?.equals(other, meter)?
            }
            (Self::List(items), Self::Stored(_)) if other.len() == Some(items.len()) => {
                self.equals(&other.opened(meter)?, meter)?
            }
            _ => self.number().zip(other.number()).is_some_and(|(a, b)| a.order(b) == Some(Ordering::Equal)),
        })
    }

    fn has_all(&self, pairs: &[(Self, Self)], meter: &Meter) -> Result<bool, Raised> {
        for (key, expected) in pairs {
            let Some(found) = self.lookup(key, meter)? else { return Ok(false) };
            if !expected.equals(&found, meter)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns `None` where neither is smaller: a NaN, or sets of which neither holds the other.
    pub(super) fn order(&self, other: &Self, meter: &Meter) -> Result<Option<Ordering>, Raised> {
        if let (Self::Long(a), Self::Long(b)) = (self, other) {
            return Ok(Some(numbers::compare(a, b)));
        }
        if let Some((a, b)) = self.number().zip(other.number()) {
            return Ok(a.order(b));
        }
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => {
                meter.spend(a.len().min(b.len()))?;
                Ok(Some(a.cmp(b)))
            }
            (Self::List(a), Self::List(b)) | (Self::Tuple(a), Self::Tuple(b)) => match first_difference(a, b, meter)? {
                Some(at) => a[at].order(&b[at], meter),
                None => Ok(Some(a.len().cmp(&b.len()))),
            },
            (Self::Set(a), Self::Set(b)) => {
                let mut shared = 0;
                for item in a {
                    shared += usize::from(item.position_among(b, meter)?.is_some());
                }
                Ok((shared == a.len().min(b.len())).then(|| a.len().cmp(&b.len())))
            }
            (Self::Stored(_), _) => self.opened(meter)?.order(other, meter),
            (_, Self::Stored(_)) => self.order(&other.opened(meter)?, meter),
            _ => Err(format!("TypeError: cannot compare '{}' with '{}'", self.type_name(), other.type_name())),
        }
    }

    fn opened(&self, meter: &Meter) -> Result<Self, Raised> {
        meter.spend_on(self)?;
        Ok(self.clone().open())
    }
}

fn first_difference<'s>(a: &[Py<'s>], b: &[Py<'s>], meter: &Meter) -> Result<Option<usize>, Raised> {
    for (position, (a, b)) in a.iter().zip(b).enumerate() {
        if !a.equals(b, meter)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}
