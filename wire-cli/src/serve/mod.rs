//! `wire serve`: the edge for a harness in any language.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use tokio::net::TcpListener;
use wire_serve::{Edge, Issuer, LogWriter, Tokens};

use crate::output;
use crate::status::Status;
use harness::Harness;
use limits::{LimitArgs, parse_seconds};
use store::{REDIS_URL_VARIABLE, StoreArgs};

mod group;
mod harness;
mod limits;
mod lines;
mod page;
mod recording;
mod stdin;
mod store;
mod tokens;

/// How long a shutdown waits, once all turns have ended, for clients to read their last events.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);

/// Serve a harness over SSE and WebSocket, with a page to try it in.
///
/// COMMAND runs once per turn. It gets the RunAgentInput as one line on stdin and the session's id
/// in WIRE_SESSION_ID, and prints axio envelopes or a13n items, one a line. Its stderr goes to the
/// log. With no COMMAND, each turn replays a recording.
#[derive(clap::Args)]
pub struct Args {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    listen: String,
    /// Who may connect, as lines of `SUBJECT TOKEN` [default: make a token and print a link]
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// The key behind session ids; made if missing [default: wire/id-key in your state folder]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// How long a turn goes on with no reader, so that one can rejoin
    #[arg(long, value_name = "SECS", default_value = "0", value_parser = parse_seconds)]
    linger: Duration,
    /// Let pages from this origin call the server; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<String>,
    /// Send a failed tool's own text to clients instead of masking it
    #[arg(long)]
    reveal_tool_failures: bool,
    /// Also send events marked `display: false`, such as injected context
    #[arg(long)]
    send_hidden_events: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    store: StoreArgs,
    /// The harness and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub const EXAMPLES: &[&str] = &[
    "wire serve -- python agent.py",
    "wire serve --tokens tokens.txt --linger 60 -- python agent.py",
    "wire serve --tokens tokens.txt --key-file id-key --redis redis://127.0.0.1 -- ./agent",
];

pub fn run(args: Args) -> Result<Status> {
    let (log_writer, _flush_guard) = LogWriter::spawn(io::stderr())?;
    tracing_subscriber::fmt().with_writer(log_writer).with_ansi(io::stderr().is_terminal()).init();
    #[cfg(unix)]
    allow_many_files();
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(serve(args));
    // Does not wait for a large input that is still being parsed.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result.map(|()| Status::Fine)
}

/// A turn holds about seven descriptors, so the usual 1,024 would end at 140 turns.
#[cfg(unix)]
fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(1 << 17);
    if limit.current.is_some_and(|current| current < wanted) {
        // If the system refuses, the old limit stands.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

async fn serve(args: Args) -> Result<()> {
    let (tokens, made_token) = match &args.tokens {
        Some(path) => (tokens::read(path)?, None),
        None => tokens::make().map(|(tokens, token)| (tokens, Some(token)))?,
    };
    let harness = Harness::new(&args.command, args.limits.to_limits().event_bytes);
    let edge = build_edge(&args, tokens, harness).await?;
    let mut signals = Signals::new()?;
    let listener = TcpListener::bind(&args.listen).await.with_context(|| {
        format!("cannot listen on {}; give --listen another HOST:PORT", args.listen)
    })?;
    announce(listener.local_addr()?, made_token)?;

    let (stop, stopped) = tokio::sync::oneshot::channel();
    let app = edge.router().merge(page::router()).into_make_service();
    let server = axum::serve(edge.listener(listener), app).with_graceful_shutdown(async move {
        let _ = stopped.await;
    });
    let shutdown = async {
        signals.next().await;
        tracing::info!(
            "shutting down; a second signal exits without waiting for harnesses to save"
        );
        let drain = async {
            edge.shutdown().await;
            let _ = stop.send(());
            tokio::time::sleep(DRAIN_TIMEOUT).await;
        };
        tokio::select! { () = drain => {} () = signals.next() => {} }
    };
    tokio::select! { result = server => Ok(result?), () = shutdown => Ok(()) }
}

async fn build_edge(args: &Args, tokens: Tokens, harness: Option<Harness>) -> Result<Edge> {
    let key_file = match &args.key_file {
        Some(path) => path.clone(),
        None => etcetera::choose_base_strategy()
            .map(|folders| folders.state_dir().unwrap_or_else(|| folders.cache_dir()))
            .context("there is no state folder for the id key; name a file with --key-file")?
            .join("wire/id-key"),
    };
    let issuer = Issuer::from_key_file(&key_file)?;

    let limits = args.limits.to_limits();
    let builder = Edge::builder(tokens, issuer.clone()).linger(args.linger).limits(limits);
    let mut builder = args.store.attach_store(builder, &issuer, &key_file).await?;
    for origin in &args.allow_origin {
        builder = builder.allow_origin(origin);
    }
    if args.reveal_tool_failures {
        builder = builder.reveal_tool_failures();
    }
    if args.send_hidden_events {
        builder = builder.send_hidden_events();
    }
    Ok(match harness {
        Some(harness) => {
            let checked = harness.clone();
            let builder = builder.readiness_check(move || checked.check_readiness());
            builder.build(move |turn| harness.run(turn))
        }
        None => builder.build(|_| recording::replay()),
    })
}

fn announce(address: SocketAddr, made_token: Option<String>) -> Result<()> {
    if !address.ip().is_loopback() {
        output::warn("tokens will cross the network in the clear unless a proxy adds TLS");
    }
    output::report(|out| {
        writeln!(out, "listening on http://{address}")?;
        match made_token {
            Some(token) if address.ip().is_unspecified() => {
                writeln!(out, "open http://localhost:{}/#token={token}", address.port())
            }
            Some(token) => writeln!(out, "open http://{address}/#token={token}"),
            None => Ok(()),
        }
    })
}

fn origin(text: &str) -> Result<String, &'static str> {
    let origin = url::Url::parse(text).ok().filter(|url| url.path() == "/").map(|url| url.origin());
    let origin = origin.filter(|origin| origin.is_tuple() && !text.contains('*'));
    origin
        .map(|origin| origin.ascii_serialization())
        .ok_or("expected https://HOST or http://HOST:PORT")
}

/// Requests to stop: Ctrl-C, and on Unix SIGTERM. They are caught from the moment it is made.
struct Signals {
    #[cfg(unix)]
    kinds: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    fn new() -> io::Result<Self> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            #[cfg(unix)]
            kinds: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?],
        })
    }

    async fn next(&mut self) {
        #[cfg(unix)]
        futures_util::future::select_all(self.kinds.iter_mut().map(|s| Box::pin(s.recv()))).await;
        #[cfg(not(unix))]
        let _ = tokio::signal::ctrl_c().await;
    }
}
