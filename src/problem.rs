//! The one error type: what went wrong, in words for the user, with the status and code that say what to do next.

use serde_json::{Map, Value};
use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

pub const DB_DAMAGED: &str = "DB_DAMAGED";
/// The field for an upstream's unexpected status.
pub const UPSTREAM_STATUS: &str = "upstream_status";

/// Boxed, so that every `Result` is small and every `?` is a few instructions.
#[derive(Clone, Debug)]
pub struct Problem(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub status: u16,
    pub code: Cow<'static, str>,
    /// Gives the subject, the cause and the way out, and never a secret.
    pub message: String,
    pub fields: Vec<(Cow<'static, str>, Value)>,
    pub headers: Vec<(&'static str, String)>,
}

impl Problem {
    pub fn new(status: u16, code: impl Into<Cow<'static, str>>, message: impl fmt::Display) -> Self {
        Self::build(status, code.into(), &message)
    }

    #[cold]
    #[inline(never)]
    fn build(status: u16, code: Cow<'static, str>, message: &dyn fmt::Display) -> Self {
        Self(Box::new(Details { status, code, message: message.to_string(), fields: Vec::new(), headers: Vec::new() }))
    }

    pub fn bad_request(message: impl fmt::Display) -> Self {
        Self::new(400, "BAD_REQUEST", message)
    }

    /// The thing is known to be absent. Clients take this as final, so an outage must never use it.
    pub fn not_found(message: impl fmt::Display) -> Self {
        Self::new(404, "NOT_FOUND", message)
    }

    pub fn conflict(message: impl fmt::Display) -> Self {
        Self::new(409, "CONFLICT", message)
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(500, "INTERNAL_ERROR", message)
    }

    /// The upstream gave no usable answer. 503 because pip retries that, and not 502.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(503, "UPSTREAM_UNAVAILABLE", message)
    }

    /// The upstream answered with something other than the document asked for.
    pub fn malformed(message: impl fmt::Display) -> Self {
        Self::new(503, "UPSTREAM_INVALID_METADATA", message)
    }

    pub fn busy() -> Self {
        Self::new(503, "SERVER_BUSY", "too many requests are in progress; try again").header("Retry-After", 1)
    }

    pub fn field(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }

    pub fn header(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn with_status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    pub fn with_code(mut self, code: &'static str) -> Self {
        self.code = code.into();
        self
    }

    pub fn with_message(mut self, message: String) -> Self {
        self.message = message;
        self
    }

    #[cold]
    #[inline(never)]
    fn about(self, subject: &dyn fmt::Display) -> Self {
        let message = format!("{subject}: {self}");
        self.with_message(message)
    }

    pub fn is_not_found(&self) -> bool {
        self.status == 404
    }

    /// Whether asking again may help, as against an upstream that lacks, declines or garbles what was asked for.
    pub fn is_outage(&self) -> bool {
        let is_declined = self.fields.iter().any(|(name, value)| name == UPSTREAM_STATUS && value.as_u64() < Some(500));
        !is_declined && matches!(&*self.code, "UPSTREAM_UNAVAILABLE" | "UPSTREAM_RATE_LIMITED" | "SERVER_BUSY")
    }

    pub fn to_json(&self) -> Value {
        let mut body = Map::new();
        body.insert("code".into(), self.code.as_ref().into());
        body.insert("message".into(), self.message.as_str().into());
        body.extend(self.fields.iter().map(|(name, value)| (name.to_string(), value.clone())));
        body.into()
    }
}

impl Deref for Problem {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Problem {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::internal(error)
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let is_damage = matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase));
        Self::new(500, if is_damage { DB_DAMAGED } else { "DB_ERROR" }, format_args!("database: {error}"))
    }
}

/// Names the subject of a failure: `cannot read FILE: permission denied`.
pub trait Context<T> {
    fn context(self, subject: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Problem>> Context<T> for Result<T, E> {
    fn context(self, subject: impl fmt::Display) -> Result<T> {
        self.map_err(|error| error.into().about(&subject))
    }
}

/// Turns "known to be absent" into `None` and keeps every other failure.
pub trait IfFound<T> {
    fn if_found(self) -> Result<Option<T>>;
}

impl<T> IfFound<T> for Result<T> {
    fn if_found(self) -> Result<Option<T>> {
        match self {
            Err(problem) if problem.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }
}

/// Runs `work` so that a panic costs only this piece of work.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .map_err(|_| Problem::internal("the server hit a bug; its log has the details"))
}
