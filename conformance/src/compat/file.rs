//! Holds a type to its committed schema file.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde_json::Value;
use wire_core::WireEvent;

use super::form::is_string_type;
use super::{EventSchema, SchemaError, Verdict, compare};

/// Fails a test if `E` would break clients of the schema in `path`, and its version did not rise.
///
/// Otherwise it brings the file up to date, or creates it, so that the next change is judged against
/// this one; commit the file. Where the `CI` variable is set it writes nothing, and a file that is
/// missing or out of date is a failure. In a test, a relative path starts at the package's directory.
///
/// ```no_run
/// # #[derive(wire_core::WireEvent)]
/// # struct AgentEvent;
/// wire_conformance::assert_compatible::<AgentEvent>("events.schema.json");
/// ```
///
/// # Panics
///
/// With each breaking change and its fix, or if the file cannot be read or written.
#[track_caller]
pub fn assert_compatible<E: WireEvent + ?Sized>(path: impl AsRef<Path>) {
    let (path, may_write) = (path.as_ref(), std::env::var_os("CI").is_none());
    if let Err(message) =
        EventSchema::of::<E>().and_then(|current| verify_file(&current, path, may_write))
    {
        panic!("{}: {message}", path.display());
    }
}

fn verify_file(current: &EventSchema, path: &Path, may_write: bool) -> Result<(), SchemaError> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && may_write => {}
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(SchemaError::Invalid(
                "no such file; run the test outside CI, and commit what it writes".into(),
            ));
        }
        file => {
            let committed = EventSchema::read(file?)?;
            let changes = compare(&committed, current);
            let breaks: Vec<_> = changes
                .iter()
                .filter(|change| change.verdict == Verdict::Breaking)
                .map(ToString::to_string)
                .collect();
            if !breaks.is_empty() {
                return Err(SchemaError::Invalid(format!(
                    "the events would break existing clients\n{}\nIf no client uses this schema yet, delete the file.",
                    breaks.join("\n")
                )));
            }
            if committed.json() == current.json() {
                return Ok(());
            } else if !may_write && *committed.json() != without_scalar_details(current.json()) {
                // Later changes would be compared with a schema that was never the released one.
                let lines: String = changes.iter().map(|change| format!("\n{change}")).collect();
                return Err(SchemaError::Invalid(format!(
                    "the file is out of date; run the test without the `CI` variable, and commit what it writes{lines}"
                )));
            } else if !may_write {
                return Ok(());
            }
        }
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(path, format!("{:#}\n", current.json()))?)
}

/// The schema without the bounds of 64-bit integers and the names of string types, which are
/// optional in format 1.
fn without_scalar_details(schema: &Value) -> Value {
    let is_detail = |keyword: &str, value: &Value| match keyword {
        "minimum" => *value == i64::MIN,
        "maximum" => *value == i64::MAX || *value == u64::MAX,
        _ => is_string_type(keyword, value),
    };
    match schema {
        Value::Array(items) => items.iter().map(without_scalar_details).collect(),
        Value::Object(members) => (members.iter().filter(|(key, value)| !is_detail(key, value)))
            .map(|(key, value)| (key.as_str(), without_scalar_details(value)))
            .collect(),
        _ => schema.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! schema {
        ($(#[$attribute:meta])* { $($fields:tt)* }) => {{
            #[derive(WireEvent)]
            $(#[$attribute])*
            struct Ping { $($fields)* }
            EventSchema::of::<Ping>().unwrap()
        }};
    }

    #[test]
    fn a_file_without_scalar_details_is_up_to_date_in_ci() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let committed = r#"{
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "$comment": "wire event schema, format 1",
            "title": "WireEvent",
            "oneOf": [{"title": "Ping", "type": "object", "required": ["version", "type", "data"], "properties": {
                "version": {"type": "integer", "const": 1},
                "type": {"type": "string", "const": "Ping"},
                "data": {"type": "object", "required": ["a", "b", "c"], "properties": {
                    "a": {"type": "integer", "minimum": 0}, "b": {"type": "integer"}, "c": {"type": "string"}
                }}
            }}]
        }"#;
        fs::write(&file, committed).unwrap();
        verify_file(&schema!({ a: u64, b: i64, c: char }), file.path(), false).unwrap();
        verify_file(&schema!({ a: u32, b: i64, c: char }), file.path(), false).unwrap_err();
    }

    #[test]
    fn the_file_follows_safe_changes_and_stops_breaks() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("new/events.json");
        let (first, second) = (schema!({ a: u8 }), schema!({ a: u8, b: u8 }));
        let stored = || EventSchema::read(File::open(&path).unwrap()).unwrap().json().clone();

        assert!(
            verify_file(&first, &path, false).unwrap_err().to_string().starts_with("no such file")
        );
        verify_file(&first, &path, true).unwrap();
        verify_file(&first, &path, false).unwrap();
        let error = verify_file(&second, &path, false).unwrap_err().to_string();
        assert!(error.contains("out of date") && error.contains("data.b: a new field"), "{error}");
        assert_eq!(stored(), *first.json());
        verify_file(&second, &path, true).unwrap();

        let error = verify_file(&first, &path, true).unwrap_err().to_string();
        assert!(error.contains("breaking: Ping data.b: the field is gone"), "{error}");
        assert_eq!(stored(), *second.json());

        let third = schema!(#[wire(version = 2)] { a: u8 });
        verify_file(&third, &path, true).unwrap();
        assert_eq!(stored(), *third.json());
    }
}
