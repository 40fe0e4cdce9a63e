//! Small streams on the themes of public bug reports. Their verdicts are model-labelled.

use std::collections::BTreeMap;
use std::fs;

use agui_observer::consumer::Consumer;
use agui_observer::model::MessageBody;
use serde::Deserialize;
use wire_conformance::Checker;
use wire_core::Framing;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/producer-cases");

#[derive(Deserialize)]
struct Expected {
    valid: bool,
    event: Option<u64>,
    text: Option<String>,
}

#[test]
fn each_case_gets_its_verdict_in_any_chunking() {
    let expected = fs::read_to_string(format!("{FOLDER}/expected.json")).unwrap();
    let cases: BTreeMap<String, Expected> = serde_json::from_str(&expected).unwrap();
    assert_eq!(cases.len() + 1, fs::read_dir(FOLDER).unwrap().count());

    for (name, expected) in cases {
        let bytes = fs::read(format!("{FOLDER}/{name}")).unwrap();
        let framing = if name.ends_with(".sse") { Framing::Sse } else { Framing::JsonLines };
        let [whole, bytewise] = [bytes.len(), 1].map(|size| {
            let mut checker = Checker::new().framing(framing);
            let mut consumer = Consumer::new().framing(framing);
            for piece in bytes.chunks(size) {
                checker.push(piece);
                let _ = consumer.push(piece, |_, _| {});
            }
            consumer.finish(|_, _| {});
            let texts = consumer.messages().filter_map(|message| match &message.body {
                MessageBody::Assistant { content, .. } => content.as_deref(),
                _ => None,
            });
            (checker.finish(), texts.collect::<String>())
        });
        assert_eq!(whole, bytewise, "{name}");

        let (report, text) = whole;
        assert_eq!(report.valid(), expected.valid, "{name}: {report}");
        let errors = report.findings().iter().filter(|it| it.severity.name() == "error");
        let events: Vec<_> = errors.map(|error| error.at.unwrap().event).collect();
        assert_eq!(events, expected.event.as_slice(), "{name}: {report}");
        assert_eq!(expected.text.as_ref().unwrap_or(&text), &text, "{name}");
    }
}
