//! The built-in page. It needs no token, since it holds nothing but its own code.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing loads from elsewhere, nothing inline runs, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/cards.js", SCRIPT, include_str!("page/cards.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/event-pane.js", SCRIPT, include_str!("page/event-pane.js")),
    ("/interrupt-form.js", SCRIPT, include_str!("page/interrupt-form.js")),
    ("/json.js", SCRIPT, include_str!("page/json.js")),
    ("/message-history.js", SCRIPT, include_str!("page/message-history.js")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/rejoin.js", SCRIPT, include_str!("page/rejoin.js")),
    ("/run.js", SCRIPT, include_str!("page/run.js")),
    ("/storage.js", SCRIPT, include_str!("page/storage.js")),
    ("/token.js", SCRIPT, include_str!("page/token.js")),
    ("/turn.js", SCRIPT, include_str!("page/turn.js")),
];

pub fn router() -> Router {
    FILES.iter().fold(Router::new(), |router, &(path, media_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)))
    })
}
