//! Requests that a producer must refuse, and requests that it must serve.
//!
//! Each is on a thread and run of its own, so that none collides with another or with the user's.

use agui_observer::model::PROTOCOL_VERSION;
use serde_json::{Value, json};
use wire_core::Json;

use super::exchange::{Answer, Session, Stream, quote};
use super::{Verdict, root_cause};
use crate::{Finding, Rule, Severity};

/// A minor version that no producer speaks.
const FUTURE_VERSION: &str = "1.99";

/// Something unusual in an input, which must not stop the run.
struct Oddity {
    rule: Rule,
    what: &'static str,
    hint: &'static str,
    add: fn(&mut Json<'static>),
}

static ODDITIES: [Oddity; 5] = [
    Oddity {
        rule: Rule::Proc13,
        what: "an unknown member",
        hint: "strip members that you do not know, and run",
        add: |input| {
            set_value(input, "/wireCheckUnknown", true);
            set_value(input, "/messages/0/wireCheckUnknown", true);
        },
    },
    Oddity {
        rule: Rule::Ver5,
        what: "a newer minor `protocolVersion`",
        hint: "serve every 1.x client, and answer with your own version",
        add: |input| set_value(input, "/protocolVersion", FUTURE_VERSION),
    },
    Oddity {
        rule: Rule::In9,
        what: "no `tools` and no `context`",
        hint: "read an absent list as an empty one",
        add: |input| remove(input, &["/tools", "/context"]),
    },
    Oddity {
        rule: Rule::In4,
        what: "a file handle of an unknown provider",
        hint: "skip a part that you cannot use, and run",
        add: |input| {
            let source = json!({"type": "file", "value": "file-1", "provider": "wire-check"});
            let parts =
                json!([{"type": "text", "text": GREETING}, {"type": "document", "source": source}]);
            let message = json!({"id": fresh_id(), "role": "user", "content": parts});
            set_value(input, "/messages/-", message);
        },
    },
    Oddity {
        rule: Rule::Int7,
        what: "an answer to an unknown interrupt",
        hint: "go on without a `resume` entry that you do not know",
        add: |input| {
            let entries = json!([{"interruptId": fresh_id(), "status": "cancelled"}]);
            set_value(input, "/resume", entries);
        },
    },
];

const GREETING: &str = "Say hello in one short sentence.";

/// An input with every member that the official client sends.
pub(super) fn greeting() -> Value {
    json!({
        "threadId": fresh_id(),
        "runId": fresh_id(),
        "protocolVersion": PROTOCOL_VERSION,
        "state": {},
        "messages": [{"id": fresh_id(), "role": "user", "content": GREETING}],
        "tools": [],
        "context": [],
        "forwardedProps": {},
    })
}

/// A UUID, since some servers take no other id.
fn fresh_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Does nothing if the parent of `pointer` is missing.
fn set_value(input: &mut Json<'static>, pointer: &str, value: impl Into<Value>) {
    _ = input.add(pointer, value.into().into());
}

fn remove(input: &mut Json<'static>, pointers: &[&str]) {
    pointers.iter().for_each(|pointer| _ = input.remove(pointer));
}

fn copy_of(template: &Json<'static>) -> Json<'static> {
    let mut input = template.clone();
    set_value(&mut input, "/threadId", fresh_id());
    set_value(&mut input, "/runId", fresh_id());
    remove(&mut input, &["/resume", "/parentRunId"]);
    input
}

fn get_run_id(input: &Json<'_>) -> String {
    input.get("runId").and_then(|id| id.decode().ok()).unwrap_or_default()
}

/// Checks that input which is not JSON, or not of the schema, is refused with an HTTP status.
pub(super) async fn malformed(
    session: &Session<'_>,
    template: &Json<'static>,
    verdict: &mut Verdict,
) {
    let mut mistyped = copy_of(template);
    set_value(&mut mistyped, "/messages", "not a list");
    let run_id = &get_run_id(&mistyped);
    let requests = [
        ("a body that is not JSON", r#"{"threadId":"#.to_owned()),
        ("an input whose `messages` is a string", mistyped.to_string()),
    ];
    for (what, body) in requests {
        let reaction = match session.post(body, run_id, None).await {
            Ok(Answer::Stream(_)) => "an event stream".to_owned(),
            Ok(Answer::Refusal(refusal)) if refusal.holds_events => {
                format!("{}, but also an event stream", refusal.status)
            }
            Ok(Answer::Refusal(refusal)) if refusal.status.is_success() => refusal.to_string(),
            Ok(Answer::Refusal(_)) => continue,
            Err(error) if error.is_timeout() || error.is_connect() => {
                verdict.caveats.push(format!("{what} got no answer: {}", root_cause(error)));
                continue;
            }
            Err(_) => "a dropped connection".to_owned(),
        };
        let finding = Finding::new(Rule::In13, format!("{what} got {reaction}"));
        verdict.report.add(finding.with_hint("refuse it with 400 or 422 before any stream opens"));
    }
}

/// Checks that every oddity is tolerated, and gives the run that had them all, if it was served.
pub(super) async fn tolerance(
    session: &Session<'_>,
    template: &Json<'static>,
    first: &Stream,
    verdict: &mut Verdict,
) -> Option<Stream> {
    let attempt = async |oddities: &[Oddity], verdict: &mut Verdict| {
        let mut input = copy_of(template);
        oddities.iter().for_each(|oddity| (oddity.add)(&mut input));
        let run = serve(session, &input, first).await?;
        if run.version.as_deref() == Some(FUTURE_VERSION) {
            let message =
                format!("RUN_STARTED echoes the input's `protocolVersion`, {FUTURE_VERSION}");
            let mut finding = Finding::new(Rule::Ver1, message)
                .with_hint("declare the version that the producer speaks");
            finding.severity = Severity::Error;
            verdict.report.add(finding);
        }
        Ok::<_, Failure>(run)
    };

    match attempt(&ODDITIES, verdict).await {
        Ok(run) => return Some(run),
        Err(Failure::Unrelated(reason)) => {
            verdict.caveats.push(format!("unusual input was not checked: it got {reason}"));
            return None;
        }
        Err(Failure::Refused(_)) => {}
    }

    let mut findings = Vec::new();
    for oddity in &ODDITIES {
        match attempt(std::slice::from_ref(oddity), verdict).await {
            Ok(_) => {}
            Err(Failure::Refused(reason)) => {
                let message = format!("an input with {} got {reason}", oddity.what);
                findings.push(Finding::new(oddity.rule, message).with_hint(oddity.hint));
            }
            Err(Failure::Unrelated(reason)) => {
                verdict.caveats.push(format!("{} was not checked: it got {reason}", oddity.rule));
            }
        }
    }
    // An oddity is to blame only if the same input is served without it.
    if !findings.is_empty() {
        match attempt(&[], verdict).await {
            Ok(_) => findings.into_iter().for_each(|finding| verdict.report.add(finding)),
            Err(Failure::Refused(reason) | Failure::Unrelated(reason)) => verdict.caveats.push(
                format!("unusual input was not checked: a plain one on a new thread got {reason}"),
            ),
        }
    }
    None
}

/// What an input got instead of a run.
enum Failure {
    Refused(String),
    /// The content of the input cannot have been the cause.
    Unrelated(String),
}

async fn serve(session: &Session<'_>, input: &Json<'_>, first: &Stream) -> Result<Stream, Failure> {
    let run_id = &get_run_id(input);
    match session.post(input.to_string(), run_id, None).await {
        Err(error) if error.is_timeout() || error.is_connect() => {
            Err(Failure::Unrelated(format!("no answer: {}", root_cause(error))))
        }
        Err(_) => Err(Failure::Refused("a dropped connection".into())),
        Ok(Answer::Refusal(refusal)) if matches!(refusal.status.as_u16(), 429 | 502..=504) => {
            Err(Failure::Unrelated(refusal.to_string()))
        }
        Ok(Answer::Refusal(refusal)) => Err(Failure::Refused(refusal.to_string())),
        // A run that goes wrong tells something only if the plain one went well.
        Ok(Answer::Stream(run)) if first.outcome != Some(Ok(())) => Ok(run),
        Ok(Answer::Stream(run)) => match &run.outcome {
            Some(Ok(())) => Ok(run),
            Some(Err(message)) => Err(Failure::Refused(format!("RUN_ERROR {}", quote(message)))),
            None if run.ending == super::Ending::TimedOut => {
                Err(Failure::Unrelated("no ending in time".into()))
            }
            None => Err(Failure::Refused("a stream that was cut off".into())),
        },
    }
}
