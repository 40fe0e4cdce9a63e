#![allow(dead_code, reason = "only the types are used")]

use std::collections::HashMap;

use serde_json::json;
use wire_core::{WireEvent, WireValue};

/// One step of a plan.
///
/// Steps nest.
#[derive(WireValue)]
struct Step {
    /// What to do.
    title: String,
    steps: Vec<Step>,
}

#[derive(WireValue)]
struct Page<T> {
    items: Vec<T>,
}

#[derive(WireEvent)]
#[wire(rename_all_fields = "camelCase")]
enum Event {
    /// The plan changed.
    #[wire(version = 2)]
    Planned { plan: Step, names: Page<String>, sizes: Page<f32> },
    ToolDone {
        #[wire(rename = "id", string)]
        call: u64,
        #[wire(skip)]
        started: std::time::Instant,
        #[wire(omit_if_none)]
        exit_code: Option<i32>,
        output: Option<Vec<u8>>,
        errors: HashMap<String, std::io::Error>,
    },
}

#[test]
fn a_schema_describes_the_wire_form() {
    let mut schema = wire_core::schema::<Event>();
    assert!(jsonschema::draft202012::meta::is_valid(&schema));
    schema.sort_all_objects();
    insta::assert_snapshot!(format!("{schema:#}"));
}

#[test]
fn a_schema_refuses_what_is_never_sent() {
    let validator = jsonschema::validator_for(&wire_core::schema::<Event>()).unwrap();
    let good = json!({"version": 1, "type": "ToolDone", "data": {"id": "1", "output": null, "errors": {}}});
    assert!(validator.is_valid(&good));
    for (field, value) in [
        ("id", json!(1)),
        ("exitCode", json!(null)),
        ("output", json!([1])),
        ("errors", json!({"a": "text"})),
    ] {
        let mut bad = good.clone();
        bad["data"][field] = value;
        assert!(!validator.is_valid(&bad), "{field}");
    }
}

#[test]
fn fixed_lengths_and_typed_keys_fit_what_is_sent() {
    type Bytes = ([u8; 0], [u8; 1], [u8; 2], [u8; 3], [u8; 16]);
    #[derive(WireEvent, Default)]
    struct Sizes {
        numbers: [u16; 2],
        bytes: Bytes,
        counts: HashMap<u8, bool>,
        #[wire(flatten)]
        more: HashMap<u8, bool>,
    }
    let map = || HashMap::from([(7, true)]);
    let sizes = Sizes { counts: map(), more: map(), ..Sizes::default() };
    let sent = wire_core::to_string(&sizes).unwrap();
    let validator = jsonschema::validator_for(&wire_core::schema::<Sizes>()).unwrap();
    let is_valid = |text: &str| validator.is_valid(&text.parse().unwrap());
    assert!(is_valid(&sent), "{sent}");
    assert!(!is_valid(&sent.replace("[0,0]", "[0]")));
    assert!(!is_valid(&sent.replace(r#""AA==""#, r#""AAA=""#)));
}
