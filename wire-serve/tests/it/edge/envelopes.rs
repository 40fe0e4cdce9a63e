//! What `/events` sends of an event that reports a failure or is hidden.

use std::io;
use std::sync::Mutex;

use agui_observer::{Item, ObserveError, Plan, Source};
use anyhow::Context;
use futures_util::stream;
use serde_json::{Value, json};
use wire_core::{JsonObject, PublicError, WireEvent, WireValue};
use wire_serve::TurnEvent;

use crate::support::{SECRET, Server, builder};

const TOOL_FAILED: &str = "The tool call failed.";

#[derive(Default, WireValue)]
enum Cause {
    #[default]
    Timeout,
}

#[derive(Default, WireValue)]
struct Failure {
    tool: String,
    cause: Cause,
    error: Option<io::Error>,
    message: String,
    other: String,
    stderr: Vec<u8>,
    details: Value,
    #[wire(serde)]
    foreign: Vec<String>,
}

#[derive(WireEvent)]
enum Event {
    Call,
    ToolFailed {
        failure: Failure,
        #[wire(skip)]
        reported: String,
    },
    Failed {
        error: Box<AgentError>,
        message: String,
    },
    HiddenEnd {
        context: &'static str,
        #[wire(skip)]
        end: fn() -> Item<'static>,
    },
    #[wire(skip)]
    Internal(&'static str),
    Done,
}

#[derive(Debug, thiserror::Error, WireValue)]
#[wire(error)]
enum AgentError {
    #[error("key {SECRET} is over its quota")]
    #[wire(code = "rate_limited", message = "Try again.")]
    RateLimited,
    #[error("query failed")]
    Io(#[source] io::Error),
}

impl Source for Event {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        let item = match self {
            Self::Call => Item::CallStart { id: "c", name: "sql" },
            Self::ToolFailed { reported, .. } => Item::tool_failure("c", reported),
            Self::Failed { error, .. } => Item::failed(&**error),
            Self::HiddenEnd { context, end } => {
                let metadata = JsonObject::parse(r#"{"display":false}"#).ok();
                let value = plan.json(context)?;
                plan.push(Item::Custom { name: "app.context", value, metadata, calls: &[] })?;
                end()
            }
            Self::Internal(text) => {
                assert_eq!(*text, SECRET);
                return plan.custom(self);
            }
            Self::Done => Item::finished(),
        };
        plan.push(item)
    }
}

/// The events that `path` sends for a turn of `items`, none of which has the secret.
async fn serve<T, Kind>(path: &str, items: Vec<T>) -> Vec<Value>
where
    T: TurnEvent<Kind> + Send + 'static,
    Kind: 'static,
{
    let items = Mutex::new(Some(items));
    let harness = move |_| stream::iter(items.lock().unwrap().take().unwrap());
    let server = Server::start(builder(), harness).await;
    let mut response = server.post(path, "t", "r").open().await;
    response.ending().await;
    let text = response.read_text().await;
    assert!(!text.contains(SECRET), "{text}");
    response.events
}

async fn send_failure(failure: Failure, reported: impl Into<String>) -> Value {
    let failed = Event::ToolFailed { failure, reported: reported.into() };
    serve("/events", vec![Event::Call, failed, Event::Done]).await[1]["data"]["failure"].take()
}

#[tokio::test]
async fn every_copy_of_a_failure_is_masked() {
    let text = format!("bad \"{SECRET}\"");
    let failure = Failure {
        error: Some(io::Error::other(text.clone())),
        message: text.clone(),
        other: format!("Traceback:\n  at main\n{text}\n"),
        stderr: format!("{text}\n").into(),
        details: json!({ "nested": [text, "kept"] }),
        foreign: vec!["kept".into(), text.clone()],
        ..Failure::default()
    };
    let expected = json!({
        "tool": "", "cause": "timeout", "message": TOOL_FAILED, "other": TOOL_FAILED,
        "error": { "code": "internal_error", "message": "The agent turn failed." },
        "stderr": { "encoding": "base64", "data": "VGhlIHRvb2wgY2FsbCBmYWlsZWQu" },
        "details": { "nested": [TOOL_FAILED, "kept"] }, "foreign": ["kept", TOOL_FAILED],
    });
    assert_eq!(send_failure(failure, text).await, expected);
}

#[tokio::test]
async fn a_reworded_failure_masks_only_the_strings_that_it_came_from() {
    let message = format!("db rejected {SECRET}");
    let reported = format!("sql failed with timeout: {message}");
    let (tool, other, details) = ("sql".into(), "db".into(), json!(["ed", "en"]));
    let failure = Failure { tool, message, other, details, ..Failure::default() };
    let sent = send_failure(failure, reported).await;
    let kept = ["tool", "cause", "other", "details"].map(|key| sent[key].clone());
    assert_eq!(kept, [json!("sql"), json!("timeout"), json!("db"), json!(["ed", "en"])]);
    assert_eq!(sent["message"], TOOL_FAILED);
}

#[tokio::test]
async fn a_string_that_only_a_typed_error_quotes_is_kept() {
    let path = "/srv/reports/2026/summary.csv";
    let error = io::Error::other(format!("cannot open {path} as {SECRET}"));
    let reported = format!("sql: {error}");
    let failure = Failure { error: Some(error), other: path.into(), ..Failure::default() };
    assert_eq!(send_failure(failure, reported).await["other"], path);
}

#[tokio::test]
async fn a_truncated_or_escaped_failure_masks_its_field() {
    let message = format!("the connection to the database was refused\npassword={SECRET}");
    for reported in [format!("crashed: {}…", &message[..35]), format!("{message:?}")] {
        let failure = Failure { message: message.clone(), ..Failure::default() };
        assert_eq!(send_failure(failure, reported).await["message"], TOOL_FAILED);
    }
}

#[tokio::test]
async fn a_failure_too_large_to_search_masks_every_string() {
    let foreign = (0..1_000).map(|index| format!("row {index}")).collect();
    let failure = Failure { foreign, message: SECRET.into(), ..Failure::default() };
    let sent = send_failure(failure, format!("{} {SECRET}", "x".repeat(100_000))).await;
    assert_eq!(sent["foreign"][999], TOOL_FAILED);
}

#[tokio::test]
async fn a_copy_of_an_errors_source_is_masked() {
    let error = Box::new(AgentError::Io(io::Error::other(SECRET)));
    let events = serve("/events", vec![Event::Failed { error, message: SECRET.into() }]).await;
    assert_eq!(events[0]["data"]["message"], "The agent turn failed.");
}

#[tokio::test]
async fn a_hidden_final_event_is_replaced_by_the_edges_own() {
    static NO_CREDIT: PublicError = PublicError {
        code: std::borrow::Cow::Borrowed("no_credit"),
        message: std::borrow::Cow::Borrowed("No credit."),
    };
    let cases: [(fn() -> Item<'static>, _, _); 3] = [
        (Item::finished, "Finished", json!({})),
        (Item::cancelled, "Cancelled", json!({})),
        (
            || Item::failed(&NO_CREDIT),
            "Error",
            json!({ "exception": { "code": "no_credit", "message": "No credit." } }),
        ),
    ];
    for (end, type_name, data) in cases {
        let events = serve("/events", vec![Event::HiddenEnd { context: SECRET, end }]).await;
        assert_eq!(events, [json!({ "version": 1, "type": type_name, "data": data })]);
    }
}

#[tokio::test]
async fn a_skipped_variant_is_left_out_on_both_routes() {
    for (path, expected) in
        [("/agui", &["RUN_STARTED", "RUN_FINISHED"][..]), ("/events", &["Done"])]
    {
        let events = serve(path, vec![Event::Internal(SECRET), Event::Done]).await;
        assert_eq!(events.iter().map(|event| &event["type"]).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_derived_errors_code_survives_every_way_of_failing() {
    fn create_error() -> AgentError {
        AgentError::RateLimited
    }
    let boxed: Box<dyn std::error::Error + Send + Sync> = create_error().into();
    let failed = Event::Failed { error: create_error().into(), message: String::new() };
    let with_context = Err::<Event, _>(create_error()).context("while asking");
    let as_context = Err::<Event, _>(io::Error::other(SECRET)).context(create_error());
    for events in [
        serve("/agui", vec![failed]).await,
        serve("/agui", vec![Err::<Event, _>(create_error())]).await,
        serve("/agui", vec![Err::<Event, _>(boxed)]).await,
        serve("/agui", vec![with_context]).await,
        serve("/agui", vec![as_context]).await,
    ] {
        let error = events.last().unwrap();
        assert_eq!([&error["code"], &error["message"]], ["rate_limited", "Try again."]);
    }
    let uncoded = Err::<Event, _>(AgentError::Io(io::Error::other(SECRET)));
    assert_eq!(serve("/agui", vec![uncoded]).await[1]["code"], "internal_error");
}
