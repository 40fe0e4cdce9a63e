//! The contestants. Each runs in a process of its own, on tokio's default runtime.

use std::convert::Infallible;
use std::task::{Poll, ready};

use ag_ui::axum::RouterExt;
use ag_ui::server::{Agent, RunContext};
use agui_observer::{Item, ObserveError, Plan, Source};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::post;
use axum::serve::ListenerExt;
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;
use tokio::net::TcpListener;
use wire_core::WireEvent;
use wire_serve::{Edge, Issuer, Limits, Tokens, Turn};

use crate::script::Script;

#[tokio::main]
pub async fn serve(name: &str) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let tcp = socket.listen(4096).unwrap();
    println!("{}", tcp.local_addr().unwrap());
    match name {
        "wire" => wire(tcp).await,
        "ag-ui" => plain(tcp, Router::new().route_agui("/agui", Peer)).await,
        "bare axum" => plain(tcp, bare_router()).await,
        _ => {
            let edge =
                Edge::builder(|_: &_| None, Issuer::random()).build(|_| stream::empty::<Event>());
            axum::serve(edge.listener(tcp), bare_router().into_make_service()).await.unwrap();
        }
    }
}

async fn plain(tcp: TcpListener, router: Router) {
    axum::serve(tcp.tap_io(|tcp| tcp.set_nodelay(true).unwrap()), router.into_make_service())
        .await
        .unwrap();
}

#[derive(WireEvent)]
enum Event {
    Token { text: String },
    Output { text: String },
    Done,
}

impl Source for Event {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        match self {
            Self::Token { text } => plan.push(Item::text(text)),
            Self::Output { text } => {
                plan.push(Item::CallStart { id: "call", name: "read" })?;
                plan.push(Item::tool_result("call", text.as_str()))
            }
            Self::Done => plan.push(Item::finished()),
        }
    }
}

fn tokens(script: Script) -> impl Stream<Item = String> {
    let (mut indexes, mut pace) = (0..script.tokens, script.pace());
    stream::poll_fn(move |cx| {
        if let Some(pace) = &mut pace {
            ready!(pace.poll_tick(cx));
        }
        match indexes.next() {
            None if script.hangs => Poll::Pending,
            index => Poll::Ready(index.map(|index| script.token(index))),
        }
    })
}

/// Every setting is the default, but for how much one subject may have at once.
async fn wire(tcp: TcpListener) {
    let mut limits = Limits::default();
    (limits.turns_per_subject, limits.connections_per_subject) = (limits.turns, limits.turns);
    let builder = Edge::builder(Tokens::new([("ada", "token")]), Issuer::random()).limits(limits);
    let edge = builder.build(|turn: Turn| {
        let script = Script::from_props(&turn.input.forwarded_props.unwrap().to_value());
        stream::iter(script.result().map(|text| Event::Output { text }))
            .chain(tokens(script).map(|text| Event::Token { text }))
            .chain(stream::iter([Event::Done]))
    });
    edge.serve(tcp).await.unwrap();
}

struct Peer;

impl Agent for Peer {
    type State = ();

    async fn run(&self, context: &mut RunContext<()>) -> ag_ui::server::Result<ag_ui::RunOutcome> {
        let mut tokens = tokens(Script::from_props(context.forwarded_props()));
        let mut message = context.assistant_message()?;
        let mut sent = 0_usize;
        while let Some(token) = tokens.next().await {
            message.delta(token)?;
            sent += 1;
            // Its queue has no bound, and it is faster when that stays short.
            if sent.is_multiple_of(512) {
                tokio::task::yield_now().await;
            }
        }
        message.end()?;
        Ok(ag_ui::RunOutcome::Success)
    }
}

fn bare_router() -> Router {
    Router::new().route("/agui", post(bare))
}

/// The floor for paced streams: axum and one write for each token, with no protocol at all.
async fn bare(body: Bytes) -> Body {
    let input: Value = serde_json::from_slice(&body).unwrap();
    let frames = tokens(Script::from_props(&input["forwardedProps"])).map(|delta| {
        let event =
            agui_observer::model::TextMessageContent { delta: delta.into(), ..Default::default() };
        let mut frame = Vec::with_capacity(128);
        wire_core::Encoder::new()
            .encode_framed(&event, wire_core::Framing::Sse, &mut frame)
            .unwrap();
        Ok::<_, Infallible>(frame)
    });
    Body::from_stream(frames)
}
