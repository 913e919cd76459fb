//! A change that an operation has checked, and that the pipeline has yet to commit.

use std::marker::PhantomData;

use futures::future::BoxFuture;
use synapse_base::Result;
use synapse_store::{Tx, WorkspaceId};

use super::audit_target::AuditTarget;
use super::erased::AnyValue;

/// What a change's transaction returns: the operation's result, and what to write in the audit log.
pub struct Audited<T> {
    pub(super) result: T,
    pub(super) target: Option<AuditTarget>,
}

impl<T> Audited<T> {
    pub fn new(result: T, target: AuditTarget) -> Self {
        Self { result, target: Some(target) }
    }

    /// Says that nothing was changed after all, so the audit log gets no row.
    pub fn unchanged(result: T) -> Self {
        Self { result, target: None }
    }
}

pub(super) type Work = Box<dyn FnOnce(Tx) -> BoxFuture<'static, Result<Audited<AnyValue>>> + Send>;
type ResultEdit = Box<dyn FnOnce(&mut AnyValue) + Send>;

/// A [`Change`] without the type of its result.
pub(super) struct AnyChange {
    pub(super) work: Work,
    /// The workspace that is locked and whose log gets the row, if that is not the caller's.
    pub(super) workspace: Option<WorkspaceId>,
    pub(super) report_leftovers: Option<ResultEdit>,
}

pub struct Change<T> {
    pub(super) inner: AnyChange,
    result: PhantomData<T>,
}

impl<T: Send + 'static> Change<T> {
    pub fn new<F>(work: impl FnOnce(Tx) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Audited<T>>> + Send + 'static,
    {
        let work: Work = Box::new(|tx| {
            Box::pin(async move {
                let Audited { result, target } = work(tx).await?;
                Ok(Audited { result: AnyValue::new(result), target })
            })
        });
        Self { inner: AnyChange { work, workspace: None, report_leftovers: None }, result: PhantomData }
    }

    /// Changes nothing. It is for a call that turns out to be a preview.
    pub fn none(result: T) -> Self {
        Self::new(|_| async { Ok(Audited::unchanged(result)) })
    }

    /// Changes nothing, and only writes a row in the audit log.
    pub(crate) fn audit_only(result: T, target: AuditTarget) -> Self {
        Self::new(|_| async { Ok(Audited::new(result, target)) })
    }

    /// Marks a change that erases text. Its result waits until the text has left the database's files. If that takes
    /// too long, `report_leftovers` adds a warning to the result.
    pub fn erasing(mut self, report_leftovers: fn(&mut T)) -> Self {
        self.inner.report_leftovers = Some(Box::new(move |result| report_leftovers(result.get_mut())));
        self
    }

    /// Makes the change in `workspace`. For the operator, that may be another one than their own.
    pub(crate) fn within(mut self, workspace: WorkspaceId) -> Self {
        self.inner.workspace = Some(workspace);
        self
    }

    /// The short form of [`within`](Self::within), for work that needs the workspace's id too.
    pub(crate) fn in_workspace<F>(
        workspace: WorkspaceId,
        work: impl FnOnce(Tx, WorkspaceId) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Audited<T>>> + Send + 'static,
    {
        let given_to_work = workspace.clone();
        Self::new(|tx| work(tx, given_to_work)).within(workspace)
    }
}
