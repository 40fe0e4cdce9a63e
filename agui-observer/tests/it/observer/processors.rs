use agui_observer::model::Event;
use agui_observer::{Draft, Editable, ErrorKind, Framed, Item, Observer, Verdict};
use wire_core::{Framing, Json, PublicError, WireEvent};

use super::items::By;
use super::{FINISHED, brief, plain, run};

fn omitting(types: &'static [&'static str]) -> Observer {
    plain().with_processor(move |draft: &mut Draft| {
        Ok(if types.contains(&draft.event().type_name()) { Verdict::Omit } else { Verdict::Keep })
    })
}

fn turn() -> [By<'static>; 7] {
    [
        By("", Item::StepStart("s")),
        By("", Item::text("a")),
        By("", Item::CallStart { id: "c", name: "read" }),
        By("", Item::ChildStart { id: "k", name: "aide", call: Some("c") }),
        By("k", Item::reasoning("b")),
        By("", Item::tool_result("c", "x")),
        By("", Item::finished()),
    ]
}

#[test]
fn omitting_a_start_hides_all_that_belongs_to_it() {
    let starts = &["STEP_STARTED", "TEXT_MESSAGE_START", "TOOL_CALL_START", "SUBAGENT_STARTED"];
    assert_eq!(brief(&run(omitting(starts), turn())), [FINISHED]);
}

#[test]
fn what_the_stream_needs_cannot_be_omitted() {
    let owed = &[
        "RUN_STARTED",
        "RUN_FINISHED",
        "STEP_FINISHED",
        "TEXT_MESSAGE_END",
        "REASONING_MESSAGE_END",
        "TOOL_CALL_END",
        "SUBAGENT_ERROR",
    ];
    assert_eq!(run(omitting(owed), turn()), run(plain(), turn()));
}

#[test]
fn processors_chain_in_order() {
    let append = |suffix: &'static str| {
        move |draft: &mut Draft| {
            if let Editable::Text(delta) = draft.content() {
                delta.to_mut().push_str(suffix);
            }
            Ok(Verdict::Keep)
        }
    };
    let events = run(plain().with_processor(append("1")).with_processor(append("2")), turn());
    assert_eq!(brief(&events)[2], "TEXT_MESSAGE_CONTENT r:message-1 a12");
}

#[test]
fn a_patch_starts_from_the_last_state_that_was_sent() {
    let long = "x".repeat(200);
    let texts =
        [(0, 0), (1, 0), (1, 1)].map(|(a, b)| format!(r#"{{"a":{a},"b":{b},"c":"{long}"}}"#));
    let observer = plain().with_processor(|draft: &mut Draft| {
        let is_second = matches!(draft.event(), Event::StateDelta(event) if event.delta.len() == 1);
        Ok(if is_second { Verdict::Omit } else { Verdict::Keep })
    });
    let states = texts.iter().map(|text| Item::State(Json::parse(text).unwrap()));
    assert_eq!(
        brief(&run(observer, states.chain([Item::finished()])))[1],
        r#"STATE_DELTA [{"op":"replace","path":"/a","value":1},{"op":"replace","path":"/b","value":1}]"#
    );
}

#[test]
fn a_failing_processor_leaves_no_trace_and_cannot_keep_the_run_open() {
    let mut observer =
        plain().retain_events().with_processor(|draft: &mut Draft| match draft.event() {
            Event::TextMessageContent(_) | Event::RunFinished(_) => Err("down".into()),
            _ => Ok(Verdict::Keep),
        });
    let mut out = b"kept".to_vec();
    let refused = observer.observe_into(&Item::text("a"), &mut Framed::new(Framing::Sse, &mut out));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Processor);
    assert_eq!((out.as_slice(), observer.event_count()), (&b"kept"[..], 0));

    let mut events = Vec::new();
    observer.cancel(&mut events).unwrap();
    assert_eq!(
        brief(&events),
        [format!("RUN_ERROR {} internal_error", PublicError::MASKED.message)]
    );
}
