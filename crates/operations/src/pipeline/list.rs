//! The list of all the operations that a server has.

use std::sync::Arc;

use super::operation::AnyOperation;
use super::spec::OperationSpec;

#[derive(Clone)]
pub struct OperationList(Arc<[&'static dyn AnyOperation]>);

impl OperationList {
    pub(crate) fn new(operations: Vec<&'static dyn AnyOperation>) -> Self {
        Self(operations.into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static dyn AnyOperation> {
        self.0.iter().copied()
    }

    pub(crate) fn specs(&self) -> impl Iterator<Item = &'static OperationSpec> {
        self.iter().map(|operation| operation.spec())
    }

    pub(crate) fn find(&self, name: &str) -> Option<&'static dyn AnyOperation> {
        self.iter().find(|operation| operation.spec().name == name)
    }
}
