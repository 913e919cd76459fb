//! The few column types that both databases share, and Rust's types to and from them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use synapse_base::ids::Id;
use synapse_base::{Error, Result, Timestamp, json};

/// A NULL keeps its type, because PostgreSQL asks for one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Value {
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Text(Some(text)) => text.len(),
            Self::Bytes(Some(bytes)) => bytes.len(),
            _ => size_of::<i64>(),
        }
    }
}

pub(crate) type Rows = Vec<Vec<Value>>;

/// A column that holds JSON.
#[derive(Debug, Clone)]
pub struct Json<T>(pub T);

impl From<String> for Value {
    /// PostgreSQL refuses NUL in text. Users' data is stored as JSON, which escapes it; in a name that is looked up,
    /// it is replaced, so that both databases answer "not found".
    fn from(text: String) -> Self {
        Self::Text(Some(if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl<K> From<&Id<K>> for Value {
    fn from(id: &Id<K>) -> Self {
        id.as_str().into()
    }
}

impl<K> From<Id<K>> for Value {
    fn from(id: Id<K>) -> Self {
        String::from(id).into()
    }
}

impl<K> From<Option<&Id<K>>> for Value {
    fn from(id: Option<&Id<K>>) -> Self {
        id.map(Id::as_str).into()
    }
}

impl From<Option<&str>> for Value {
    fn from(text: Option<&str>) -> Self {
        text.map_or(Self::Text(None), Self::from)
    }
}

impl From<Option<Vec<u8>>> for Value {
    fn from(bytes: Option<Vec<u8>>) -> Self {
        Self::Bytes(bytes)
    }
}

impl From<Option<Timestamp>> for Value {
    fn from(time: Option<Timestamp>) -> Self {
        Self::Integer(time.map(|time| time.0))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        i64::from(number).into()
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        i64::from(flag).into()
    }
}

impl From<Option<bool>> for Value {
    fn from(flag: Option<bool>) -> Self {
        Self::Integer(flag.map(i64::from))
    }
}

impl From<Timestamp> for Value {
    fn from(time: Timestamp) -> Self {
        time.0.into()
    }
}

impl<T: Serialize> From<Json<T>> for Value {
    fn from(Json(document): Json<T>) -> Self {
        Self::Text(Some(json::to_text(&document)))
    }
}

/// A type that one column can be read as.
pub trait FromValue: Sized {
    fn from_value(value: Value) -> Result<Self>;
}

fn mismatch<T>() -> Error {
    column_is_not(std::any::type_name::<T>())
}

fn column_is_not(type_name: &str) -> Error {
    Error::internal(format!("A column does not hold a {type_name}."))
}

impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Text(Some(text)) = value { Ok(text) } else { Err(mismatch::<Self>()) }
    }
}

impl<K> FromValue for Id<K> {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value).map(Self::new)
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Bytes(Some(bytes)) = value { Ok(bytes) } else { Err(mismatch::<Self>()) }
    }
}

impl FromValue for i64 {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Integer(Some(number)) = value { Ok(number) } else { Err(mismatch::<Self>()) }
    }
}

impl FromValue for u32 {
    fn from_value(value: Value) -> Result<Self> {
        i64::from_value(value)?.try_into().map_err(|_| mismatch::<Self>())
    }
}

impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self> {
        i64::from_value(value).map(|number| number != 0)
    }
}

impl FromValue for Timestamp {
    fn from_value(value: Value) -> Result<Self> {
        i64::from_value(value).map(Self)
    }
}

impl<T: DeserializeOwned> FromValue for Json<T> {
    fn from_value(value: Value) -> Result<Self> {
        let parsed = serde_json::from_str(&String::from_value(value)?);
        parsed.map(Self).map_err(|cause| Error::internal(format!("{} {cause}", mismatch::<T>())))
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Integer(None) | Value::Text(None) | Value::Bytes(None) => Ok(None),
            present => T::from_value(present).map(Some),
        }
    }
}

/// A single column, a tuple of columns, or a struct made with [`row!`](crate::row).
pub trait FromRow: Sized {
    fn from_row(row: Vec<Value>) -> Result<Self>;
}

/// This keeps the columns as they came, for a caller that converts many rows on another thread.
impl FromRow for Vec<Value> {
    fn from_row(row: Vec<Value>) -> Result<Self> {
        Ok(row)
    }
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: Vec<Value>) -> Result<Self> {
        <(T,)>::from_row(row).map(|(only,)| only)
    }
}

/// A row whose first `N` columns are an `A`, and the rest a `B`.
pub struct Joined<const N: usize, A, B>(pub A, pub B);

impl<const N: usize, A: FromRow, B: FromRow> FromRow for Joined<N, A, B> {
    fn from_row(mut row: Vec<Value>) -> Result<Self> {
        let rest = row.split_off(N);
        Ok(Self(A::from_row(row)?, B::from_row(rest)?))
    }
}

macro_rules! tuple_rows {
    ($(($($column:ident)+))+) => {$(
        impl<$($column: FromValue),+> FromRow for ($($column,)+) {
            fn from_row(row: Vec<Value>) -> Result<Self> {
                let mut columns = row.into_iter();
                Ok(($($column::from_value(columns.next().ok_or_else(mismatch::<Self>)?)?,)+))
            }
        }
    )+};
}

tuple_rows!((A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F));

/// Every [`row!`](crate::row) calls this, so that it is compiled once.
pub fn next_column(columns: &mut std::vec::IntoIter<Value>) -> Result<Value> {
    columns.next().ok_or_else(|| Error::internal("A query has too few columns."))
}

/// Declares a struct whose fields are a query's columns, in order.
#[macro_export]
macro_rules! row {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$doc:meta])* $field_visibility:vis $field:ident: $type:ty,)+
        }
    ) => {
        $(#[$meta])*
        $visibility struct $name {
            $($(#[$doc])* $field_visibility $field: $type,)+
        }

        impl $crate::FromRow for $name {
            fn from_row(row: Vec<$crate::Value>) -> synapse_base::Result<Self> {
                let mut columns = row.into_iter();
                Ok(Self { $($field: $crate::FromValue::from_value($crate::next_column(&mut columns)?)?,)+ })
            }
        }
    };
}

/// Lets an enum of plain variants be a text column, and be displayed, under its serde names.
#[macro_export]
macro_rules! text_enum {
    ($name:ty) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl From<$name> for $crate::Value {
            fn from(variant: $name) -> Self {
                variant.to_string().into()
            }
        }

        impl $crate::FromValue for $name {
            fn from_value(value: $crate::Value) -> synapse_base::Result<Self> {
                serde_json::from_value(String::from_value(value)?.into()).map_err(synapse_base::Error::internal)
            }
        }
    };
}
