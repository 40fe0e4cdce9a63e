//! A whole authenticated endpoint under `/agent`: AG-UI, envelopes, WebSocket, cancel and rejoin.
//!
//! `TOKEN=secret cargo run -p wire-serve --example endpoint -- 127.0.0.1:8000 target/id.key`

mod agent;

use std::{env, io};

use tokio::net::TcpListener;
use wire_serve::{Edge, Issuer, LogWriter, Tokens, Turn};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, address, key_file] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: endpoint ADDRESS KEY_FILE".into());
    };
    let tokens = Tokens::new([("ada", env::var("TOKEN").map_err(|_| "set TOKEN")?)]);
    let (log_writer, _flush_guard) = LogWriter::spawn(io::stderr())?;
    tracing_subscriber::fmt().with_writer(log_writer).init();

    let edge = Edge::builder(tokens, Issuer::from_key_file(key_file)?)
        .build(|turn: Turn| agent::stream_turn(turn.identity.session(), &turn.input.messages));

    let app = axum::Router::new().nest("/agent", edge.router());
    let listener = TcpListener::bind(address).await?;
    println!("listening on http://{}/agent", listener.local_addr()?);
    Ok(axum::serve(edge.listener(listener), app.into_make_service()).await?)
}
