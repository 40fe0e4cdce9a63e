use crate::wire;

/// A format 1 file, as a user committed it. Every later release must read it.
const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/format-1.schema.json");

fn compare_with(edit: impl FnOnce(String) -> String) -> crate::Ran {
    wire(&["compat", RELEASED, "-"], edit(std::fs::read_to_string(RELEASED).unwrap()))
}

#[test]
fn only_an_unversioned_break_fails() {
    let same = compare_with(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!((same.status, &*same.stdout), (0, "0 breaking, 0 versioned, 0 safe\n"));

    let renamed = |text: String| text.replace("\"names\"", "\"na\\u001bmes\"");
    let broken = compare_with(renamed);
    assert_eq!(broken.status, 1);
    insta::assert_snapshot!(broken.stdout, @r#"
    breaking: Planned data.names: the field is now called na\u{1b}mes
      fix: keep the old name with #[wire(rename = "...")], or raise the version of the event: #[wire(version = 3)]
    1 breaking, 0 versioned, 0 safe
    "#);

    let versioned = compare_with(|text| renamed(text).replace("\"const\": 2", "\"const\": 3"));
    assert_eq!(versioned.status, 0);
    assert!(versioned.stdout.ends_with("0 breaking, 1 versioned, 1 safe\n"));
}

#[test]
fn a_file_that_is_no_event_schema_is_never_compatible() {
    for (text, cause) in [
        ("", "EOF while parsing"),
        ("[]", "no `oneOf` list"),
        (r#"{"oneOf":[{}]}"#, "`oneOf[0]` is not an event"),
        (r##"{"oneOf":[{"$ref":"#/$defs/A"}]}"##, "leads nowhere"),
        (r#"{"oneOf":[{"title":"A","type":"Object"}]}"#, "not a JSON Schema type"),
        (
            r#"{"oneOf":[{"properties":{"version":{"const":"2"},"data":{}},"required":["version","type","data"]}]}"#,
            "write it as a plain integer",
        ),
        (r#"{"$comment":"wire event schema, format 2","oneOf":[]}"#, "upgrade Wire"),
    ] {
        let ran = compare_with(|_| text.to_owned());
        assert_eq!(ran.status, 2);
        assert!(
            ran.stderr.contains("<stdin>") && ran.stderr.matches(cause).count() == 1,
            "{}",
            ran.stderr
        );
    }
}
