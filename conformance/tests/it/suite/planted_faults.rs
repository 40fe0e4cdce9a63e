//! Our own adapter with one fault each, of the kinds that implementations really have. The suite
//! must fail each, on the case that is about that fault.

use serde_json::{Value, json};
use wire_conformance::suite::protocol::{Reply, Request, Status};
use wire_conformance::suite::{Adapter, Filter, Outcome, WireAdapter};

use super::{Scripted, named, run};

/// Runs an operation's cases with `before` changing what Wire is given and `after`, which also
/// sees the input, changing its reply.
#[track_caller]
fn caught_by(
    case: &str,
    operation: &str,
    before: impl Fn(&mut Value),
    after: impl Fn(&Value, &mut Reply),
) {
    let faulty = Scripted(|request: &Request| {
        let mut input: Value = serde_json::from_str(request.input.get()).unwrap();
        before(&mut input);
        let changed = serde_json::value::to_raw_value(&input).unwrap();
        let mut reply = WireAdapter.ask(&Request { input: changed, ..request.clone() })?;
        after(&input, &mut reply);
        Ok(reply)
    });
    let report = run(faulty, &Filter::default().operation(operation));
    let failed = named(&report, Outcome::Failed);
    assert!(failed.contains(&case), "only these failed: {failed:?}");
    assert!(failed.len() < report.cases.len() / 2, "the fault is not a small one: {failed:?}");
    assert!(!report.succeeded());
}

fn replace(text: &mut Value, from: &str, to: &str) {
    *text = text.as_str().unwrap().replace(from, to).into();
}

#[test]
fn error_text_leaks() {
    caught_by(
        "envelope/encode/error-masked",
        "encode",
        |_| {},
        |input, reply| {
            if let Some(text) = input["data"]["exception"]["@error"].as_str() {
                replace(&mut reply.output["text"], "The agent turn failed.", text);
            }
        },
    );
}

#[test]
fn base64_is_url_safe() {
    caught_by(
        "envelope/encode/bytes-standard-alphabet",
        "encode",
        |_| {},
        |_, reply| {
            replace(&mut reply.output["text"], "+", "-");
        },
    );
}

#[test]
fn each_chunk_is_decoded_alone() {
    let decode_each = |input: &mut Value| {
        for chunk in input["chunks"].as_array_mut().unwrap() {
            let bytes: Vec<u8> = serde_json::from_value(chunk.take()).unwrap();
            *chunk = json!(String::from_utf8_lossy(&bytes).as_bytes());
        }
    };
    caught_by("framing/read-sse/cut-in-character", "read-sse", decode_each, |_, _| {});
}

#[test]
fn every_null_is_left_out() {
    caught_by(
        "framing/write-sse/null-patch-value-kept",
        "write-sse",
        |_| {},
        |_, reply| {
            replace(&mut reply.output["text"], r#","value":null"#, "");
        },
    );
}

#[test]
fn a_numeric_id_is_coerced() {
    let coerce = |input: &mut Value| {
        if let Ok(mut event) = input["text"].as_str().unwrap().parse::<Value>()
            && event["messageId"].is_number()
        {
            event["messageId"] = event["messageId"].to_string().into();
            input["text"] = event.to_string().into();
        }
    };
    caught_by("event/malformed/id-is-number", "parse", coerce, |_, _| {});
}

#[test]
fn truncation_counts_as_success() {
    caught_by(
        "consumer/lifecycle/truncated-between-items",
        "consume",
        |_| {},
        |_, reply| {
            if reply.output["outcome"] == "truncated" {
                (reply.status, reply.output["outcome"]) = (Status::Ok, "success".into());
            }
        },
    );
}

#[test]
fn a_patch_is_applied_operation_by_operation() {
    let split = |input: &mut Value| {
        let next_event = "}]}\n\ndata: {\"type\":\"STATE_DELTA\",\"delta\":[{\"op\"";
        let frames = input["body"].as_str().unwrap().split_inclusive("\n\n");
        let frames = frames.map(|frame| match frame.contains("STATE_DELTA") {
            true => frame.replace("},{\"op\"", next_event),
            false => frame.to_owned(),
        });
        input["body"] = frames.collect::<String>().into();
    };
    caught_by("consumer/state/failed-patch-is-undone", "consume", split, |_, _| {});
}

#[test]
fn the_checker_refuses_empty_deltas() {
    caught_by(
        "producer/conforming/empty-delta",
        "check",
        |_| {},
        |input, reply| {
            if input["body"].as_str().unwrap().contains(r#""delta":"""#) {
                reply.status = Status::Rejected;
            }
        },
    );
}

#[test]
fn the_observer_never_ends_a_call() {
    caught_by(
        "observer/axio/call-id-reused",
        "observe-axio",
        |_| {},
        |_, reply| {
            let events = reply.output["events"].as_array_mut().unwrap();
            events.retain(|event| event["type"] != "TOOL_CALL_END");
        },
    );
}

#[test]
fn only_the_first_processor_runs() {
    let first_only = |input: &mut Value| {
        if let Some(Value::Array(processors)) = input.get_mut("processors") {
            processors.truncate(1);
        }
    };
    caught_by("observer/a13n-processors/chain", "observe-a13n", first_only, |_, _| {});
}

#[test]
fn a_fragment_loses_its_last_character() {
    let filter = Filter::default().case("fragment/split/one-byte-over").unwrap();
    let lossy = Scripted(|request: &Request| {
        let mut reply = WireAdapter.ask(request)?;
        if let Value::String(data) = &mut reply.output["events"][5]["value"]["data"] {
            data.pop();
        }
        Ok(reply)
    });
    assert_eq!(named(&run(lossy, &filter), Outcome::Failed).len(), 1);
}

#[test]
fn the_assembler_forgets_a_gap() {
    caught_by(
        "fragment/assemble/goes-on-after-gap",
        "assemble",
        |_| {},
        |_, reply| {
            if reply.output["events"] != json!([]) {
                reply.output["gap"] = false.into();
            }
        },
    );
}
