//! Admits a WebSocket client, and upgrades its connection.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::Client;
use crate::edge::Shared;
use crate::refusal::Refusal;
use crate::runs::Caller;

const SUBPROTOCOL: &str = "wire.v1";
/// A browser cannot set headers on a socket, and a token in the URL would reach access logs.
const TOKEN_SUBPROTOCOL: &str = "wire.bearer.";

pub(crate) async fn upgrade(
    State(edge): State<Arc<Shared>>,
    request: Request,
) -> Result<Response, Refusal> {
    let response = create_response_with_body(&request, Body::empty);
    let (mut request, _) = request.into_parts();
    edge.origins.check(&request)?;
    if let Some(credentials) = offered_credentials(&request.headers) {
        request.headers.insert(AUTHORIZATION, credentials);
    }
    let subject = Caller::authenticate(&edge, &request).await?.subject;
    let refusal = |cause: &str| {
        Refusal::InvalidInput(format!("This route needs a WebSocket handshake. {cause}."))
    };
    let mut response = response.map_err(|error| refusal(&error.to_string()))?;
    let upgraded = request.extensions.remove::<OnUpgrade>();
    let upgraded = upgraded.ok_or_else(|| refusal("This connection cannot be upgraded"))?;
    if offers(&request.headers).any(|offer| offer == SUBPROTOCOL) {
        response
            .headers_mut()
            .insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }

    let open = edge.lifecycle.open_socket()?;
    let permit = edge.admission.connection(&subject, &edge.limits)?;
    tokio::spawn(async move {
        // This fails if the client has left.
        if let Ok(io) = upgraded.await {
            Client { edge, request, subject }.serve(TokioIo::new(io)).await;
        }
        drop((permit, open));
    });
    Ok(response)
}

/// The subprotocols that the client names.
fn offers(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter();
    lists.flat_map(|list| list.to_str().unwrap_or_default().split(',')).map(str::trim)
}

fn offered_credentials(headers: &HeaderMap) -> Option<HeaderValue> {
    let encoded = offers(headers).find_map(|offer| offer.strip_prefix(TOKEN_SUBPROTOCOL))?;
    let token = URL_SAFE_NO_PAD.decode(encoded).ok()?;
    let mut value = HeaderValue::from_bytes(&[b"Bearer ", &token[..]].concat()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
