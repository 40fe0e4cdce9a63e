use agui_observer::consumer::{Checked, Fault, Level, read_event, read_input};
use serde_json::{Value, json};

use super::{corpus, entries, read_json};

/// Puts a document where the protocol has its definition, and gives the pointer to it there.
fn embed(definition: &str, document: Value) -> (Value, &'static str) {
    let input = |field: &str, pointer| {
        let mut input = json!({ "threadId": "t", "runId": "r", "messages": [] });
        input[field] = json!([document]);
        (input, pointer)
    };
    match definition {
        "Tool" => input("tools", "/tools/0"),
        "ResumeEntry" => input("resume", "/resume/0"),
        "Interrupt" => {
            let outcome = json!({ "type": "interrupt", "interrupts": [document] });
            let event = json!({ "type": "RUN_FINISHED", "threadId": "t", "runId": "r", "outcome": outcome });
            (event, "/outcome/interrupts/0")
        }
        name if name.ends_with("Message") => input("messages", "/messages/0"),
        _ => (document, ""),
    }
}

fn first_error<T>(read: Result<Checked<T>, Box<Fault>>) -> Option<Fault> {
    match read {
        Ok(checked) => checked.faults.into_iter().find(|fault| fault.level > Level::Warning),
        Err(fault) => Some(*fault),
    }
}

#[test]
fn each_document_gets_the_verdict_of_the_schema_at_its_place() {
    let mut count = 0;
    for verdict in entries(&corpus("documents")).flat_map(|definition| entries(&definition)) {
        let definition = verdict.parent().unwrap().file_name().unwrap().to_str().unwrap();
        for path in entries(&verdict).filter(|it| !it.to_string_lossy().ends_with(".expect.json")) {
            let (document, prefix) = embed(definition, read_json(&path));
            let fault = match document.get("type") {
                Some(_) => first_error(read_event(&document.to_string())),
                None => first_error(read_input(&document.to_string())),
            };
            assert_eq!(fault.is_none(), verdict.ends_with("valid"), "{path:?}: {fault:?}");
            if let Some(fault) = fault {
                let expected = &read_json(&path.with_extension("expect.json"))["instanceLocation"];
                let expected = format!("{prefix}{}", expected.as_str().unwrap());
                let found = format!("/{}", fault.path.replace(['.', '['], "/").replace(']', ""));
                // Unknown material is named by what is stripped, which may be the value around it.
                let around = fault.level != Level::Fatal && expected.starts_with(&found);
                assert!(
                    around || found.starts_with(&expected),
                    "{path:?}: {found} is not in {expected}"
                );
            }
            count += 1;
        }
    }
    assert!(count >= 178, "only {count} documents");
}
