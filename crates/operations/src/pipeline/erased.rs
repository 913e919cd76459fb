//! A value whose type is hidden, so that the pipeline is compiled once and not once for each operation.

use std::any::Any;

pub struct AnyValue(Box<dyn Any + Send>);

impl AnyValue {
    pub(crate) fn new<T: Any + Send>(value: T) -> Self {
        Self(Box::new(value))
    }

    /// Only code that is generic over the hidden type calls this, so `T` is always the right one.
    pub(crate) fn into_inner<T: Any>(self) -> T {
        let Ok(value) = self.0.downcast() else { wrong_type() };
        *value
    }

    pub(crate) fn get_mut<T: Any>(&mut self) -> &mut T {
        let Some(value) = self.0.downcast_mut() else { wrong_type() };
        value
    }
}

fn wrong_type() -> ! {
    unreachable!("a value is taken out as the type that it was put in as")
}
