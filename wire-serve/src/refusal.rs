//! Why a request gets no stream, in the same words over HTTP and on the socket.

use std::time::Duration;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::HARNESS_UNAVAILABLE;
use crate::limits::MIN_BYTES_PER_SECOND;

/// Its text is public: it never holds another error's text, only what the client itself sent.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{0}")]
    InvalidInput(String),
    #[error("The position must be the id of an event that this run has sent.")]
    InvalidPosition,
    #[error("Send valid credentials, such as `Authorization: Bearer TOKEN`.")]
    Unauthorized { has_bearer_token: bool },
    #[error("Pages from this origin may not use the endpoint.")]
    ForbiddenOrigin,
    #[error("This endpoint sends AG-UI only.")]
    EnvelopesDisabled,
    #[error("No such run is remembered for this subject and thread.")]
    UnknownRun,
    #[error("This route does not take that method.")]
    MethodNotAllowed,
    #[error(
        "The upload fell more than {0:?} behind a rate of {MIN_BYTES_PER_SECOND} bytes per second."
    )]
    BodyStalled(Duration),
    #[error("This thread has a turn running. Cancel it, or wait for its end.")]
    SessionBusy,
    #[error("This runId has been used. Read that run at {rejoin}, or send a new runId.")]
    DuplicateRun { rejoin: String },
    #[error("The events after this position are no longer held.")]
    EventsGone,
    #[error("The request is larger than the limit of {0} bytes.")]
    BodyTooLarge(usize),
    #[error("Send the body as `Content-Type: application/json`.")]
    UnsupportedMediaType,
    #[error("This subject is at its limit of {0} turns at once.")]
    TooManyTurns(usize),
    #[error("This subject has started too many runs within the retention time.")]
    TooManyRuns,
    #[error("This subject is at its limit of {0} sockets and rejoined streams.")]
    TooManyConnections(usize),
    #[error("This subject is at its limit of {0} unfinished responses. Read or close some.")]
    TooManyStreams(usize),
    #[error("The server is at its limit of {0} turns at once.")]
    Overloaded(usize),
    #[error("This subject's uploads and running turns are at their limit of {0} input bytes.")]
    TooManyBytes(usize),
    #[error("The server's uploads and running turns are at their limit of {0} input bytes.")]
    InputBudgetExhausted(usize),
    #[error("The server is out of memory, threads or file descriptors.")]
    OutOfResources,
    #[error("{}", HARNESS_UNAVAILABLE.message)]
    HarnessUnavailable,
    #[error("The server that ran this turn was lost.")]
    RunLost,
    #[error("The store of runs is unavailable.")]
    StoreUnavailable,
    #[error("The server is shutting down.")]
    ShuttingDown,
}

impl Refusal {
    pub fn status_and_code(&self) -> (StatusCode, &'static str) {
        use StatusCode as S;
        match self {
            Self::InvalidInput(_) => (S::BAD_REQUEST, "invalid_input"),
            Self::InvalidPosition => (S::BAD_REQUEST, "invalid_position"),
            Self::Unauthorized { .. } => (S::UNAUTHORIZED, "unauthorized"),
            Self::ForbiddenOrigin => (S::FORBIDDEN, "forbidden_origin"),
            Self::EnvelopesDisabled => (S::NOT_FOUND, "envelopes_disabled"),
            Self::UnknownRun => (S::NOT_FOUND, "unknown_run"),
            Self::MethodNotAllowed => (S::METHOD_NOT_ALLOWED, "method_not_allowed"),
            Self::BodyStalled(_) => (S::REQUEST_TIMEOUT, "body_stalled"),
            Self::SessionBusy => (S::CONFLICT, "session_busy"),
            Self::DuplicateRun { .. } => (S::CONFLICT, "duplicate_run"),
            Self::EventsGone => (S::GONE, "events_gone"),
            Self::RunLost => (S::GONE, "run_lost"),
            Self::BodyTooLarge(_) => (S::PAYLOAD_TOO_LARGE, "body_too_large"),
            Self::UnsupportedMediaType => (S::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type"),
            Self::TooManyTurns(_) => (S::TOO_MANY_REQUESTS, "too_many_turns"),
            Self::TooManyRuns => (S::TOO_MANY_REQUESTS, "too_many_runs"),
            Self::TooManyConnections(_) | Self::TooManyStreams(_) => {
                (S::TOO_MANY_REQUESTS, "too_many_connections")
            }
            Self::TooManyBytes(_) => (S::TOO_MANY_REQUESTS, "too_many_bytes"),
            Self::Overloaded(_) | Self::InputBudgetExhausted(_) | Self::OutOfResources => {
                (S::SERVICE_UNAVAILABLE, "overloaded")
            }
            Self::HarnessUnavailable => (S::SERVICE_UNAVAILABLE, "harness_unavailable"),
            Self::StoreUnavailable => (S::SERVICE_UNAVAILABLE, "store_unavailable"),
            Self::ShuttingDown => (S::SERVICE_UNAVAILABLE, "shutting_down"),
        }
    }

    /// The value of the `error` member.
    pub fn reason(&self) -> Value {
        let mut reason = json!({ "code": self.status_and_code().1, "message": self.to_string() });
        if let Self::DuplicateRun { rejoin } = self {
            reason["rejoin"] = rejoin.as_str().into();
        }
        reason
    }

    pub fn to_body(&self) -> String {
        json!({ "error": self.reason() }).to_string()
    }
}

impl From<Refusal> for wire_core::PublicError {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.status_and_code().1, refusal.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, _) = self.status_and_code();
        // Browsers cache 404, 405 and 410 by default, and would serve them to later valid rejoins.
        let headers = [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")];
        let mut response = (status, headers, self.to_body()).into_response();
        let headers = response.headers_mut();
        if let Self::DuplicateRun { rejoin } = self {
            headers.extend(HeaderValue::try_from(rejoin).ok().map(|path| (LOCATION, path)));
        } else if let Self::Unauthorized { has_bearer_token } = self {
            // RFC 6750, section 3: at least one parameter, and no error code without a token.
            let challenge = match has_bearer_token {
                true => r#"Bearer realm="wire", error="invalid_token""#,
                false => r#"Bearer realm="wire""#,
            };
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        } else if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
        {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
