//! Which web pages may use the endpoint.

use std::time::Duration;

use axum::http::header::{HOST, LOCATION, ORIGIN, RETRY_AFTER};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use tower_http::cors::{AllowHeaders, CorsLayer};

use crate::refusal::Refusal;

/// The origins that are allowed beside the server's own.
#[derive(Default)]
pub(crate) struct Origins(Vec<HeaderValue>);

impl Origins {
    #[track_caller]
    pub fn allow(&mut self, origin: &str) {
        let exact = origin.trim_end_matches('/').to_ascii_lowercase();
        let is_origin = exact
            .split_once("://")
            .is_some_and(|(_, host)| !host.is_empty() && !host.contains(['/', '*', ' ']));
        match HeaderValue::try_from(exact) {
            Ok(value) if is_origin => self.0.push(value),
            _ => panic!("{origin:?} is not an origin; write it as https://app.example.com"),
        }
    }

    /// For requests that a browser sends with cookies and without a CORS preflight.
    pub fn check(&self, request: &Parts) -> Result<(), Refusal> {
        let headers = &request.headers;
        let Some(origin) = headers.get(ORIGIN) else { return Ok(()) };
        let own_host = match headers.get(HOST) {
            Some(host) => host.to_str().ok(),
            None => request.uri.authority().map(|authority| authority.as_str()),
        };
        let page_host = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        let is_own = match headers.get("sec-fetch-site") {
            // The browser's own word holds behind a proxy that rewrites `Host`.
            Some(site) => site == "same-origin",
            None => page_host.zip(own_host).is_some_and(|((_, a), b)| a.eq_ignore_ascii_case(b)),
        };
        if is_own || self.0.contains(origin) { Ok(()) } else { Err(Refusal::ForbiddenOrigin) }
    }

    pub fn cors(&self) -> Option<CorsLayer> {
        (!self.0.is_empty()).then(|| {
            CorsLayer::new()
                .allow_origin(self.0.clone())
                .allow_credentials(true)
                .allow_methods([Method::GET, Method::POST])
                // An authenticator may read any header.
                .allow_headers(AllowHeaders::mirror_request())
                .expose_headers([LOCATION, RETRY_AFTER])
                .max_age(Duration::from_secs(600))
        })
    }
}
