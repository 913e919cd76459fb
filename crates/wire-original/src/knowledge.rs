//! The routes under `/knowledge`.

use axum::response::Response;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_http::json_response;
use synapse_operations::PageRequest;
use synapse_operations::catalog::knowledge::{
    ADD_DOCUMENT, CREATE_KNOWLEDGE_BASE, DELETE_DOCUMENT, DELETE_KNOWLEDGE_BASE, DocumentRef, GET_DOCUMENT,
    GET_KNOWLEDGE_BASE, KnowledgeBaseRef, LIST_DOCUMENTS, LIST_KNOWLEDGE_BASES, SEARCH_PASSAGES, UPDATE_KNOWLEDGE_BASE,
};

use crate::request::Request;

pub(crate) async fn search(mut request: Request) -> Result<Response> {
    let arguments = request.take_all_fields();
    request.forward(&SEARCH_PASSAGES, arguments).await
}

pub(crate) async fn list_bases(request: Request) -> Result<Response> {
    let all = request.operations.call_for_all(&request.context, &LIST_KNOWLEDGE_BASES, PageRequest::default()).await?;
    Ok(json_response(&all))
}

pub(crate) async fn create_base(mut request: Request) -> Result<Response> {
    let arguments = request.take_all_fields();
    request.forward(&CREATE_KNOWLEDGE_BASE, arguments).await
}

pub(crate) async fn get_base(request: Request) -> Result<Response> {
    request.forward_with_id(&GET_KNOWLEDGE_BASE, "kb", Object::new()).await
}

pub(crate) async fn update_base(mut request: Request) -> Result<Response> {
    let arguments = request.take_fields(&["name", "description", "active"])?;
    request.forward_with_id(&UPDATE_KNOWLEDGE_BASE, "kb", arguments).await
}

pub(crate) async fn delete_base(request: Request) -> Result<Response> {
    let base = KnowledgeBaseRef { kb: request.id() };
    let outcome = request.operations.delete_at_once(&request.context, &DELETE_KNOWLEDGE_BASE, base).await?;
    Ok(json_response(&outcome))
}

pub(crate) async fn list_documents(mut request: Request) -> Result<Response> {
    let arguments = request.take_fields(&["cursor", "limit"])?;
    request.forward_with_id(&LIST_DOCUMENTS, "kb", arguments).await
}

pub(crate) async fn add_document(mut request: Request) -> Result<Response> {
    let arguments = request.take_all_fields();
    request.forward_with_id(&ADD_DOCUMENT, "kb", arguments).await
}

pub(crate) async fn get_document(request: Request) -> Result<Response> {
    let document = request.operations.call(&request.context, &GET_DOCUMENT, document_in_path(&request)).await?;
    Ok(json_response(&document))
}

pub(crate) async fn delete_document(request: Request) -> Result<Response> {
    let document = document_in_path(&request);
    let outcome = request.operations.delete_at_once(&request.context, &DELETE_DOCUMENT, document).await?;
    Ok(json_response(&outcome))
}

fn document_in_path(request: &Request) -> DocumentRef {
    DocumentRef { kb: request.id(), name: request.path.get("document").into() }
}
