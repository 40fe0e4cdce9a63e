use std::cell::RefCell;
use std::io;
use std::sync::Once;
use std::task::Context;
use std::time::Duration;

use agui_observer::{Item, ObserveError, Plan, Source};
use futures_util::future::BoxFuture;
use futures_util::{TryFutureExt, stream};
use wire_core::WireEvent;
use wire_serve::store::{
    Batch, MemoryStore, Protocol, Reader, Reply, RunKey, Status, Stop, Store, Writer,
};
use wire_serve::{Builder, HarnessLine, Limits};

use crate::support::harness::{Event, call, output, scripted, token};
use crate::support::{SECRET, Server, builder, until};

thread_local! {
    /// Each test runs its server on its own thread.
    static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

struct Capture;

impl io::Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts an empty log, in which the host hides `SECRET`.
fn start_logging() -> Builder {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing_subscriber::fmt().with_ansi(false).with_writer(|| Capture).init());
    LOG.take();
    builder().redact_log(|text| text.replace(SECRET, "***"))
}

/// The log of one turn of `server`.
async fn read_log(server: Server, path: &str) -> String {
    server.post(path, "t", "r").open().await.ending().await;
    server.idle().await;
    String::from_utf8(LOG.take()).unwrap()
}

/// The log of one scripted turn.
async fn log_of(path: &str, play: impl FnOnce(crate::support::harness::Actor)) -> String {
    let (server, mut actors) = scripted(start_logging()).await;
    let mut response = server.post(path, "t\nforged", "r").open().await;
    play(actors.next().await);
    response.ending().await;
    server.idle().await;
    String::from_utf8(LOG.take()).unwrap()
}

#[track_caller]
fn assert_line(log: &str, parts: &[&str]) {
    let lines = log.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
    assert_eq!(lines.count(), 1, "{parts:?} in\n{log}");
}

#[tokio::test]
async fn the_log_has_tools_and_totals_but_no_content() {
    for path in ["/agui", "/events"] {
        let log = log_of(path, |actor| {
            actor.say([token("private words"), call("a"), output("a", "private result", false)]);
            actor.say([call("b"), output("b", &format!("denied for {SECRET}"), true), Event::Done]);
        });
        let log = log.await;
        assert_line(&log, &["tool started", r#"tool="shell" call="a""#, r#"subject="ada""#]);
        assert_line(&log, &["tool finished", r#"call="a""#, "duration_ms=", "is_error=false"]);
        assert_line(&log, &["tool finished", r#"call="b""#, "is_error=true"]);
        assert_line(&log, &["denied for ***"]);
        assert_line(
            &log,
            &["turn ended", r#"stop_reason="end_turn" input_tokens=11 output_tokens=7"#],
        );
        for absent in ["private", SECRET, "ada-token", "\nforged"] {
            assert!(!log.contains(absent), "{absent} in\n{log}");
        }
    }
}

#[tokio::test]
async fn the_whole_error_is_logged_once_through_the_hook() {
    #[derive(Debug, thiserror::Error)]
    #[error("query failed")]
    struct Outer(#[source] io::Error);

    for path in ["/agui", "/events"] {
        let error = || Err(Outer(io::Error::other(SECRET)).into());
        let log = log_of(path, |actor| actor.step(Box::new(error))).await;
        assert_line(&log, &["the turn failed", "query failed: ***"]);
        assert_line(&log, &["turn ended", r#"outcome="error" code="internal_error""#]);

        let event = Event::Failed { error: io::Error::other(format!("bad {SECRET}")) };
        assert_line(&log_of(path, |actor| actor.say([event])).await, &["bad ***"]);
        let log = log_of(path, |actor| actor.step(Box::new(|| panic!("{SECRET}")))).await;
        assert_line(&log, &["the harness panicked: ***"]);
    }
}

#[tokio::test]
async fn a_rolled_back_event_is_not_logged() {
    #[derive(WireEvent)]
    struct Rejected;

    impl Source for Rejected {
        fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
            plan.push(Item::CallStart { id: "c", name: "shell" })?;
            plan.push(Item::finished())?;
            plan.push(Item::text("after the end"))
        }
    }

    for path in ["/agui", "/events"] {
        let server = Server::start(start_logging(), |_| stream::iter([Rejected])).await;
        let log = read_log(server, path).await;
        assert!(!log.contains("tool started"), "{log}");
        assert_line(&log, &["turn ended"]);
        assert_line(&log, &[r#"outcome="error""#, "unanswered_calls=0"]);
    }
}

#[tokio::test]
async fn a_final_envelope_over_the_limit_is_logged_as_a_failure() {
    #[derive(WireEvent)]
    struct Large(String);

    impl Source for Large {
        fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
            plan.push(Item::finished())
        }
    }

    let mut limits = Limits::default();
    limits.event_bytes = 1_000;
    let builder = start_logging().limits(limits);
    let server = Server::start(builder, |_| stream::iter([Large("x".repeat(2_000))])).await;
    let log = read_log(server, "/events").await;
    assert_line(&log, &["turn ended"]);
    assert_line(&log, &[r#"outcome="error""#]);
}

#[tokio::test]
async fn an_invalid_line_is_logged_with_its_number_an_excerpt_and_a_hint() {
    let padding = "x".repeat(200);
    let cases = [
        (format!("connecting as {SECRET}\u{1b}"), "`connecting as ***\\u{1b}`", "to stderr"),
        ("{'debug': True}".to_owned(), "`{'debug': True}`", "to stderr"),
        (format!(r#"{{"text":"{padding}","score":-Infinity}}"#), "-Infinity}`", "no NaN"),
        (format!(r#"{{"score":NaN,"text":"{padding}"}}"#), "NaN,", "no NaN"),
        ("{".to_owned(), "`{`", "on one line"),
    ];
    for (line, excerpt, hint) in cases {
        let lines = ["", " \r", &line].map(|line| HarnessLine(line.to_owned()));
        let server = Server::start(start_logging(), move |_| stream::iter(lines.clone())).await;
        let log = read_log(server, "/agui").await;
        assert_line(&log, &["line 3 of the harness's output", excerpt, hint]);
        assert!(!log.contains(&padding[..100]), "{log}");
    }
}

#[tokio::test]
async fn a_turn_that_waits_for_a_save_is_logged_once() {
    let mut limits = Limits::default();
    limits.session_wait = Duration::ZERO;
    let (server, mut actors) = scripted(start_logging().limits(limits)).await;
    let mut first = server.post("/agui", "t", "1").open().await;
    let saving = actors.next().await;
    saving.say([Event::Done]);
    first.ending().await;
    let finish_save = async {
        until(|| LOG.with_borrow(|log| String::from_utf8_lossy(log).contains("WARN"))).await;
        tokio::time::sleep(Duration::from_millis(50)).await;
        drop(saving);
    };
    tokio::join!(server.post("/agui", "t", "2").open(), finish_save);
    let log = String::from_utf8(LOG.take()).unwrap();
    assert_line(&log, &["WARN", r#"run="2""#, "waiting for the session's previous turn to exit"]);
}

/// A store whose writers lose the session's lock after the last batch.
struct LockLosingStore(MemoryStore);

struct LockLosingWriter {
    inner: Box<dyn Writer>,
    has_ended: bool,
}

impl Store for LockLosingStore {
    fn begin<'a>(
        &'a self,
        run: &'a RunKey,
        protocol: Protocol,
        window: usize,
    ) -> Reply<'a, (Box<dyn Writer>, Reader)> {
        Box::pin(self.0.begin(run, protocol, window).map_ok(|(inner, reader)| {
            (Box::new(LockLosingWriter { inner, has_ended: false }) as _, reader)
        }))
    }

    fn follow<'a>(&'a self, run: &'a RunKey, after: u64) -> Reply<'a, (Protocol, Option<Reader>)> {
        self.0.follow(run, after)
    }

    fn cancel<'a>(&'a self, run: &'a RunKey) -> Reply<'a, ()> {
        self.0.cancel(run)
    }
}

impl Writer for LockLosingWriter {
    fn append(&mut self, batch: Batch) {
        self.has_ended = batch.last;
        self.inner.append(batch);
    }

    fn status(&mut self, cx: &mut Context<'_>) -> Status {
        let mut status = self.inner.status(cx);
        status.stop = self.has_ended.then_some(Stop::Lost);
        status
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        self.inner.close()
    }
}

#[tokio::test]
async fn a_save_that_a_lost_lock_interrupts_is_logged_as_an_error() {
    let builder = start_logging().store(LockLosingStore(MemoryStore::default()));
    let server = Server::start(builder, |_| stream::iter([Event::Done])).await;
    assert_line(&read_log(server, "/agui").await, &["ERROR", "lock was lost", "may be unsaved"]);
}
