//! The routes.

mod body;
mod request;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::CACHE_CONTROL;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use crate::edge::Shared;
use crate::input::Input;
use crate::refusal::Refusal;
use crate::runs::{Caller, RunName};
use crate::store::Protocol;
use crate::{bearer_token, socket};

type Edge = State<Arc<Shared>>;
type Answer = Result<Response, Refusal>;

pub(crate) fn router<S>(edge: Arc<Shared>) -> Router<S> {
    let router = Router::new()
        .route("/agui", post(|edge, request| start(edge, request, Protocol::AgUi)))
        .route("/events", post(|edge, request| start(edge, request, Protocol::Events)))
        .route("/ws", get(socket::upgrade))
        .route("/threads/{thread_id}/runs/{run_id}", get(rejoin))
        .route("/threads/{thread_id}/runs/{run_id}/cancel", post(cancel))
        .method_not_allowed_fallback(async || Refusal::MethodNotAllowed);
    match edge.origins.cors() {
        Some(cors) => router.route_layer(cors).with_state(edge),
        None => router.with_state(edge),
    }
}

async fn start(State(edge): Edge, request: Request, protocol: Protocol) -> Answer {
    let (request, body) = request.into_parts();
    let mut body = body.into_data_stream();
    let read = async {
        let caller = Caller::authenticate(&edge, &request).await?;
        let framing = request::negotiate(&request.headers, protocol);
        let upload =
            request::read_body(&edge, &caller.subject, &request.headers, &mut body).await?;
        Ok((caller, framing, upload))
    };
    let (caller, framing, upload) =
        read.await.inspect_err(|_| request::discard(&request.headers, body, &edge.limits))?;
    let shared = edge.clone();
    let input = upload.parse_with(move |bytes, reservation| {
        Input::parse(&shared, request::decode_utf8(bytes)?, reservation)
    });
    let input = input.await?;
    let feed = caller.start(protocol, input).await?;
    Ok(body::respond(&edge, feed, framing))
}

async fn rejoin(State(edge): Edge, path: RunPath, request: Parts) -> Answer {
    let caller = Caller::authenticate(&edge, &request).await?;
    let after = request::last_event_id(&request.headers)?;
    Ok(match caller.rejoin(&run_name(path)?, after).await? {
        Some(feed) => {
            let framing = request::negotiate(&request.headers, feed.protocol());
            body::respond(&edge, feed, framing)
        }
        // This is what tells an `EventSource` to stop reconnecting.
        None => respond_empty(StatusCode::NO_CONTENT),
    })
}

async fn cancel(State(edge): Edge, path: RunPath, request: Parts) -> Answer {
    // A browser attaches cookies and Basic or Negotiate credentials by itself, but never a token.
    if bearer_token(&request).is_none() {
        edge.origins.check(&request)?;
    }
    Caller::authenticate(&edge, &request).await?.cancel(&run_name(path)?).await?;
    Ok(respond_empty(StatusCode::ACCEPTED))
}

fn respond_empty(status: StatusCode) -> Response {
    (status, [(CACHE_CONTROL, "no-store")]).into_response()
}

/// By name, since the path that the router is nested under may have parameters of its own.
type RunPath = Result<Path<HashMap<String, String>>, PathRejection>;

fn run_name(path: RunPath) -> Result<RunName, Refusal> {
    let Path(mut path) = path.map_err(|_| Refusal::UnknownRun)?;
    let ids = path.remove("thread_id").zip(path.remove("run_id"));
    ids.map(|(thread_id, run_id)| RunName { thread_id, run_id }).ok_or(Refusal::UnknownRun)
}
