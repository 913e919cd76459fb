//! YAML as JSON. An alias repeats what it names, so a small text can stand for more than memory holds.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use synapse_base::limits::{MIB, REQUEST_BYTES};

const EXPANDED_BYTES: usize = 4 * REQUEST_BYTES;
const NODE_BYTES: usize = 16;

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let read = || {
        Meter(&Cell::new(0)).deserialize(yaml_serde::Deserializer::from_str(text))?;
        let mut yaml: yaml_serde::Value = yaml_serde::from_str(text)?;
        yaml.apply_merge().map(|()| yaml)
    };
    serde_json::to_value(read().map_err(|why| why.to_string())?).map_err(|why| why.to_string())
}

/// Walks the document without keeping it.
#[derive(Clone, Copy)]
struct Meter<'a>(&'a Cell<usize>);

impl Meter<'_> {
    fn count<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.0.set(self.0.get() + bytes);
        if self.0.get() > EXPANDED_BYTES {
            return Err(E::custom(format!("its aliases take it past the limit of {} MiB", EXPANDED_BYTES / MIB)));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Meter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<(), D::Error> {
        self.count(NODE_BYTES)?;
        node.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($kind:ty)),*) => {
        $(fn $visit<E: Error>(self, _: $kind) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Meter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON has")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.count(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while members.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}
