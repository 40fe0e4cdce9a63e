//! Seeded comparisons with serde_json, and of the decoder and schema with the encoder.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::Engine;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use wire_core::{AsSerde, Decoded, Encoder, Json, WireEvent, WireValue, decode, decode_value};

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 300,
        ..Default::default()
    }
}

fn text() -> impl Strategy<Value = String> {
    vec(prop_oneof![any::<char>(), proptest::char::range('\0', '\u{7f}')], 0..40)
        .prop_map(String::from_iter)
}

fn json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 5, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::from),
            btree_map(text(), inner, 0..5).prop_map(Value::from_iter)
        ]
    })
}

#[derive(Clone, Debug, PartialEq, WireValue, serde::Serialize)]
#[wire(decode)]
#[serde(rename_all = "snake_case")]
enum Tree {
    EmptyLeaf,
    Leaf(i128, f32),
    Node { label: Option<char>, children: Vec<Tree> },
}

#[derive(Clone, Debug, PartialEq, WireValue, serde::Serialize)]
#[wire(decode, tag = "kind")]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Tagged {
    Plain,
    Counted { counts: BTreeMap<i32, bool> },
}

#[derive(Clone, Debug, PartialEq, WireEvent, serde::Serialize)]
#[wire(decode, rename_all = "camelCase")]
#[serde(rename_all = "camelCase")]
struct Sample {
    #[wire(omit_if_none)]
    #[serde(skip_serializing_if = "Option::is_none")]
    maybe_text: Option<String>,
    free_form: Value,
    #[wire(flatten)]
    #[serde(flatten)]
    tagged: Tagged,
    tree: Tree,
}

fn sample() -> impl Strategy<Value = Sample> {
    let leaf = prop_oneof![
        Just(Tree::EmptyLeaf),
        any::<(i128, f32)>().prop_map(|(a, b)| Tree::Leaf(a, b))
    ];
    let tree = leaf.prop_recursive(3, 8, 3, |inner| {
        (any::<Option<char>>(), vec(inner, 0..3))
            .prop_map(|(label, children)| Tree::Node { label, children })
    });
    let counted =
        btree_map(any::<i32>(), any::<bool>(), 0..3).prop_map(|counts| Tagged::Counted { counts });
    (proptest::option::of(text()), json_value(), prop_oneof![Just(Tagged::Plain), counted], tree)
        .prop_map(|(maybe_text, free_form, tagged, tree)| Sample {
            maybe_text,
            free_form,
            tagged,
            tree,
        })
}

/// Closes every object, so that a field which the schema forgets is noticed too.
fn close(schema: &mut Value) {
    if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
        schema["additionalProperties"] = json!(false);
    }
    match schema {
        Value::Array(items) => items.iter_mut().for_each(close),
        Value::Object(members) => members.values_mut().for_each(close),
        _ => {}
    }
}

static SAMPLE_SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
    let mut schema = wire_core::schema::<Sample>();
    close(&mut schema);
    jsonschema::validator_for(&schema).unwrap()
});

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_encoder_writes_what_serde_json_writes(sample in sample()) {
        let expected = format!(r#"{{"version":1,"type":"Sample","data":{}}}"#, serde_json::to_string(&sample).unwrap());
        prop_assert_eq!(&wire_core::to_string(&sample).unwrap(), &expected);
        prop_assert_eq!(&serde_json::to_string(&AsSerde(&sample)).unwrap(), &expected);
    }

    #[test]
    fn every_sample_matches_its_schema(sample in sample()) {
        let mut event = serde_json::to_value(AsSerde(&sample)).unwrap();
        prop_assert!(SAMPLE_SCHEMA.is_valid(&event));
        event["data"]["tree"] = json!("no such variant");
        prop_assert!(!SAMPLE_SCHEMA.is_valid(&event));
    }

    #[test]
    fn the_fast_and_the_general_decoder_agree(sample in sample()) {
        let json = wire_core::to_string(&sample).unwrap();
        prop_assert_eq!(decode(&json), Ok(Decoded::Event(sample.clone())));

        let members = |json: &str| -> String {
            let members = decode_value::<BTreeMap<String, Json>>(json).unwrap();
            members.iter().map(|(key, value)| format!(" {key:?} : {value} ")).collect::<Vec<_>>().join(",")
        };
        let data = members(Encoder::new().data(&sample).unwrap().as_str());
        let reordered = format!(r#"{{"data":{{{data}}},"type":"Sample","version":1}}"#);
        prop_assert_eq!(decode(&reordered), Ok(Decoded::Event(sample)));
    }

    #[test]
    fn pretty_json_is_compacted(value in json_value()) {
        prop_assert_eq!(Json::parse(&format!("{value:#}")).unwrap().to_string(), value.to_string());
    }

    #[test]
    fn the_parser_accepts_what_serde_json_accepts(
        value in json_value(),
        edits in vec((any::<prop::sample::Index>(), proptest::option::of("[\"\\\\,:\\[\\]{} 0-9eE.+nu\n\u{1}-]")), 1..3),
    ) {
        let mut text = value.to_string();
        for (at, inserted) in edits {
            let at = text.floor_char_boundary(at.index(text.len() + 1));
            match inserted {
                Some(inserted) => text.insert_str(at, &inserted),
                None if at < text.len() => drop(text.remove(at)),
                None => {}
            }
        }
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        prop_assert_eq!(Json::parse(&text).is_ok(), is_json);
        prop_assert_eq!(decode_value::<Value>(&text).is_ok(), is_json);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    #[test]
    fn long_strings_and_bytes_join_across_pieces(unit in text(), count in 0..3000_usize) {
        let text = unit.repeat(count);
        prop_assert!(Encoder::new().to_json(&text).unwrap().as_str() == serde_json::to_string(&text).unwrap());

        let json = Encoder::new().to_json(text.as_bytes()).unwrap();
        let data = base64::engine::general_purpose::STANDARD.encode(&text);
        prop_assert!(json.decode::<Value>().unwrap()["data"] == data);
        prop_assert!(json.decode::<Vec<u8>>().unwrap() == text.as_bytes());
    }
}
