//! One table of error codes, and the one error type that carries them to every transport.
//!
//! A message names no tool, command or screen. It leaves that to a [`NextStep`], which has words for each reader.

use std::fmt;

use crate::next_steps::{NextStep, Reader, told_to};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Declares [`Code`] from rows of a variant, its name in JSON, its HTTP status and its meaning.
macro_rules! error_codes {
    ($($variant:ident, $name:literal, $status:literal, $meaning:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code {
            $(#[doc = $meaning] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn http_status(self) -> u16 {
                match self { $(Self::$variant => $status,)* }
            }

            /// Whether the database was unavailable, so that work which is safe to repeat should be retried.
            pub fn is_transient(self) -> bool {
                matches!(self, Self::Unavailable | Self::Unconfirmed)
            }

            /// Whether the server failed. Any other error is a refusal, which the same request would get again.
            pub fn is_the_servers_fault(self) -> bool {
                self.is_transient() || self == Self::Internal
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

error_codes! {
    BadRequest, "bad_request", 400,
        "The request is not JSON, or it is not the JSON that this path takes.";
    InvalidScope, "invalid_scope", 400,
        "A user id or a customer id is missing, is blank, is a template, or differs from the pinned one.";
    CustomerOnB2c, "customer_id_not_accepted_on_b2c", 400,
        "This workspace knows users by `user_id` alone.";
    NotSupported, "not_supported", 400,
        "This server does not have that part of the memory API.";
    Unauthorized, "unauthorized", 401,
        "The key is missing, wrong or revoked.";
    OutOfCredits, "out_of_credits", 402,
        "The workspace has no credits left. Nothing was started.";
    Forbidden, "forbidden", 403,
        "The key's role or the workspace's settings do not allow this, or the request came from another site's page.";
    NotFound, "not_found", 404,
        "This workspace has no such thing.";
    MethodNotAllowed, "method_not_allowed", 405,
        "The path takes another HTTP method.";
    RequestTimeout, "request_timeout", 408,
        "The body of the request stopped arriving. Nothing was done.";
    NameTaken, "name_taken", 409,
        "Something else in the workspace has this name.";
    VersionConflict, "version_conflict", 409,
        "Someone changed it after the caller read it.";
    InUse, "in_use", 409,
        "Something still uses what would be removed.";
    AlreadyAnswered, "already_answered", 409,
        "The question is no longer open.";
    WrongStatus, "wrong_status", 409,
        "The status of the run or of the knowledge base does not allow this.";
    IdempotencyConflict, "idempotency_conflict", 409,
        "The idempotency key was used for another request.";
    TranscriptConflict, "transcript_conflict", 409,
        "The conversation id was used for another transcript.";
    InvalidConfirmToken, "invalid_confirm_token", 409,
        "The confirm token was used already, has expired, or is for something else.";
    LimitExceeded, "limit_exceeded", 413,
        "The input is over one of the limits.";
    InvalidArguments, "invalid_arguments", 422,
        "An argument is missing, unknown or of the wrong type.";
    InvalidWorkflow, "invalid_workflow", 422,
        "The workflow has faults. The message lists them.";
    InvalidBundle, "invalid_bundle", 422,
        "The bundle cannot be imported. Nothing was saved.";
    InvalidFilter, "invalid_filter", 422,
        "The filter is not valid. The message names the fault and its place.";
    UnreadableDocument, "unreadable_document", 422,
        "The file cannot be fetched, or it is damaged, locked, empty or in a format that Synapse does not read.";
    InvalidAnswer, "invalid_answer", 422,
        "The answer does not fit the question. The question stays open.";
    NotRunnable, "not_runnable", 422,
        "The workflow or agent is unfinished or not published, or it needs something that this server does not have.";
    AppFailed, "app_failed", 424,
        "An app or its sign-in server refused or did not answer.";
    RateLimited, "rate_limited", 429,
        "There were too many requests in a short time. Nothing was done. `Retry-After` says how long to wait.";
    Internal, "internal", 500,
        "The server has a fault. Its log has the cause.";
    BackendFailed, "backend_failed", 502,
        "A model or the gateway's backend refused, failed or did not answer in time.";
    Unavailable, "unavailable", 503,
        "The server is overloaded, or its database cannot be reached or written. Try again.";
    Unconfirmed, "unconfirmed", 504,
        "The database was lost during the call, so the call may have taken effect. Check before you repeat it.";
}

/// A refusal, with its cause and what to do next. It is displayed as its message alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// The steps that are not in the message, because their words depend on who reads them.
    pub next: Vec<NextStep>,
    /// The seconds after which the same request may succeed.
    pub retry_after: Option<u32>,
    /// Whether the database rolled a transaction back to let another through.
    pub is_deadlock: bool,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), next: Vec::new(), retry_after: None, is_deadlock: false }
    }

    pub fn then(mut self, step: NextStep) -> Self {
        self.next.push(step);
        self
    }

    pub fn told_to(&self, reader: Reader) -> String {
        told_to(reader, &self.message, &self.next)
    }

    /// Writes the next steps into the message, for a program. The console keeps them apart, to make links of them.
    pub fn addressed_to(self, reader: Reader) -> Self {
        match reader {
            Reader::Program => Self { message: self.told_to(reader), next: Vec::new(), ..self },
            Reader::Person => self,
        }
    }

    pub fn rate_limited(cause: &str, seconds: u32) -> Self {
        Self {
            retry_after: Some(seconds),
            ..Self::new(Code::RateLimited, format!("{cause}, so nothing was done. Try again in {seconds} s."))
        }
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(Code::Internal, cause.to_string())
    }

    /// The body that every transport answers with.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({"error": {"code": self.code.name(), "message": self.told_to(Reader::Program)}})
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns early with a refusal: `refuse!(NotFound, "No run {id}.")`, or with a [`NextStep`],
/// `refuse!(NotFound => ListRuns, "No run {id}.")`.
#[macro_export]
macro_rules! refuse {
    ($code:ident => $step:ident $({ $($fields:tt)* })?, $($message:tt)*) => {
        return Err($crate::Error::new($crate::Code::$code, format!($($message)*))
            .then($crate::NextStep::$step $({ $($fields)* })?))
    };
    ($code:ident, $($message:tt)*) => {
        return Err($crate::Error::new($crate::Code::$code, format!($($message)*)))
    };
}
