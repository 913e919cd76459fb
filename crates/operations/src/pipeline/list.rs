//! The list of all the operations that a server has.

use std::sync::Arc;

use super::definition::Definition;
use super::operation::AnyOperation;

#[derive(Clone)]
pub struct OperationList(Arc<[&'static dyn AnyOperation]>);

impl OperationList {
    pub(crate) fn new(operations: Vec<&'static dyn AnyOperation>) -> Self {
        Self(operations.into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static dyn AnyOperation> {
        self.0.iter().copied()
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = &'static Definition> {
        self.iter().map(|operation| operation.definition())
    }

    pub(crate) fn find(&self, name: &str) -> Option<&'static dyn AnyOperation> {
        self.iter().find(|operation| operation.definition().name == name)
    }
}
