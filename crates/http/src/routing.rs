//! Routes as plain data, and the router that serves them.
//!
//! Axum compiles its machinery again for each type of handler. So every route's function is boxed, and axum sees one
//! type only.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::request::Parts;
use axum::http::{Method, Uri};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, any, on};
use futures::future::BoxFuture;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};

use crate::responses::error_response;

/// A request, as the function of a route gets it.
pub struct Request {
    pub head: Parts,
    pub body: Body,
    /// This is `None` if a parameter is not UTF-8.
    path_parameters: Option<PathParameters>,
}

impl Request {
    /// The values of the `{names}` in the route's path.
    pub fn path_parameters(&self) -> Result<PathParameters> {
        let Some(parameters) = &self.path_parameters else { refuse!(BadRequest, "The path is not UTF-8.") };
        Ok(parameters.clone())
    }

    /// The parameters of the query, each as text.
    pub fn query(&self) -> Object {
        form_fields(self.head.uri.query().unwrap_or_default().as_bytes())
    }
}

/// Reads URL-encoded fields. If a name is repeated, its last value counts.
pub(crate) fn form_fields(encoded: &[u8]) -> Object {
    url::form_urlencoded::parse(encoded).map(|(name, value)| (name.into(), value.into())).collect()
}

#[derive(Clone)]
pub struct PathParameters(HashMap<String, String>);

impl PathParameters {
    /// Returns empty text for a name that the route's path does not have.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Adds each parameter to `arguments` under its own name.
    pub fn add_to(self, arguments: &mut Object) {
        for (name, value) in self.0 {
            arguments.insert(name, value.into());
        }
    }
}

type Handler = Arc<dyn Fn(Request) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

pub struct Route {
    /// A route without a method takes them all.
    method: Option<Method>,
    path: &'static str,
    handler: Handler,
}

impl Route {
    /// `handle` gets `state` with each request. An error that it returns is sent as [`error_response`] writes it.
    pub fn new<S, F>(method: Method, path: &'static str, state: &Arc<S>, handle: fn(Arc<S>, Request) -> F) -> Self
    where
        S: Send + Sync + 'static,
        F: Future<Output = Result<Response>> + Send + 'static,
    {
        let state = state.clone();
        let handler: Handler = Arc::new(move |request| Box::pin(handle(state.clone(), request)));
        Self { method: Some(method), path, handler }
    }

    /// Makes the route take requests of every method.
    pub fn for_any_method(self) -> Self {
        Self { method: None, ..self }
    }

    fn into_method_router(self) -> MethodRouter {
        let handler = self.handler;
        let serve = move |path: Result<Path<HashMap<String, String>>, PathRejection>, head: Parts, body: Body| {
            let path_parameters = path.ok().map(|Path(parameters)| PathParameters(parameters));
            let handled = handler(Request { head, body, path_parameters });
            async { handled.await.unwrap_or_else(|error| error_response(&error)) }
        };
        match self.method {
            Some(method) => on(MethodFilter::try_from(method).expect("routes have only common methods"), serve),
            None => any(serve),
        }
    }
}

/// Makes the router that serves `routes`, and refuses all other paths and methods.
pub fn router(routes: Vec<Route>) -> Router {
    let mut router = Router::new();
    for route in routes {
        let path = route.path;
        let method_router = route.into_method_router();
        // Clients drop their key or their body when they are redirected, so a trailing slash is served as it is.
        router = router.route(&format!("{path}/"), method_router.clone());
        router = router.route(path, method_router);
    }
    router.fallback(no_such_path).method_not_allowed_fallback(wrong_method)
}

async fn no_such_path(uri: Uri) -> Response {
    let message = format!("Nothing is served at {}. Check the address in the manual.", quote(uri.path()));
    error_response(&Error::new(Code::NotFound, message))
}

async fn wrong_method(method: Method) -> Response {
    let message = format!("This path does not take {method}. The Allow header says which methods it takes.");
    error_response(&Error::new(Code::MethodNotAllowed, message))
}
