use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wire_conformance::suite::{
    self, Corpus, Filter, KnownFailures, Level, Outcome, WireAdapter, protocol,
};

fn requests(corpus: &Corpus) -> Vec<(&str, String)> {
    let cases = corpus.cases().iter();
    let mut all: Vec<_> =
        cases.map(|c| (c.name.as_str(), c.request(1).input.to_string())).collect();
    all.sort();
    all
}

fn load(files: &[(&str, Value)]) -> Result<Corpus, suite::Error> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("\u{feff}{content:#}").replace('\n', "\r\n")).unwrap();
    }
    Corpus::load(folder.path())
}

fn outcomes(corpus: &Corpus) -> Vec<(String, Outcome)> {
    let report =
        suite::run(&mut WireAdapter, corpus, &Filter::default(), &KnownFailures::default());
    report.unwrap().cases.into_iter().map(|case| (case.name, case.outcome)).collect()
}

#[test]
fn every_file_of_the_folder_is_embedded() {
    let folder = Corpus::load(Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")).unwrap();
    assert!(requests(&folder) == requests(&Corpus::builtin()), "add the file to builtin.rs");
}

#[test]
fn the_corpus_covers_every_operation_and_keeps_promises_apart() {
    let corpus = Corpus::builtin();
    assert!(corpus.cases().len() >= 250);
    for operation in protocol::OPERATIONS {
        assert!(corpus.cases().iter().any(|case| case.operation == *operation), "{operation}");
    }
    let promises = ["ENV-", "FRAME-", "FOLD-", "JUDGE-", "OBS-", "FRAG-"];
    for case in corpus.cases() {
        let ours = promises.iter().any(|family| case.rule.starts_with(family));
        assert_eq!(ours, case.level == Level::Wire, "{}", case.name);
        assert!(!case.request(1).input.get().contains('\n'), "{}", case.name);
    }
}

#[test]
fn an_export_loads_again_and_overwrites_no_edit() {
    let folder = tempfile::tempdir().unwrap();
    Corpus::export(folder.path()).unwrap();
    Corpus::export(folder.path()).unwrap();
    assert!(requests(&Corpus::load(folder.path()).unwrap()) == requests(&Corpus::builtin()));

    let edited = folder.path().join("consumer/text.json");
    fs::write(&edited, "mine").unwrap();
    assert!(Corpus::export(folder.path()).unwrap_err().to_string().contains("exists and differs"));
    assert_eq!(fs::read_to_string(edited).unwrap(), "mine");
}

#[test]
fn a_faulty_case_file_is_refused_with_its_place() {
    let file = |format: u32, operation: &str, expect: Value| {
        let case =
            json!({"name": "a", "rule": "X-1", "level": "wire", "point": "", "expect": expect});
        json!({"format": format, "operation": operation, "cases": [case, case]})
    };
    let ok = json!({"status": "ok"});
    for (content, cause) in [
        (file(2, "parse", ok.clone()), "mine.json: is in format 2"),
        (file(1, "prase", ok.clone()), "`prase` is not among the operations"),
        (file(1, "parse", json!({"status": "ok", "ouput": {}})), "of case `a`"),
        (file(1, "parse", ok), "two cases are named `mine/a`"),
        (json!({"name": "package"}), "is no case file"),
    ] {
        let error = load(&[("mine.json", content)]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(load(&[]).unwrap_err().to_string().contains("holds no case"));
}

fn fixture(name: &str, expect: Value) -> Value {
    json!({
        "name": name,
        "input": {"messages": [{"id": "u", "role": "user", "content": "Hello"}]},
        "stream": [
            {"type": "RUN_STARTED", "threadId": "a", "runId": "b", "protocolVersion": "1.0"},
            {"type": "STATE_SNAPSHOT", "snapshot": {"$ref": 1, "n": [2]}, "colour": "teal"},
            {"type": "RUN_ERROR", "message": "out of fuel"},
        ],
        "expect": expect,
    })
}

#[test]
fn every_key_of_the_official_format_is_judged() {
    for (key, right, wrong) in [
        ("outcome", json!("completed"), json!("failed")),
        ("runError", json!("of fuel"), json!("of time")),
        ("runError", json!(true), json!(false)),
        ("eventTypes", json!(["RUN_STARTED", "STATE_SNAPSHOT", "RUN_ERROR"]), json!(["RUN_ERROR"])),
        ("eventTypesAbsent", json!(["RAW"]), json!(["RUN_ERROR"])),
        ("eventPaths", json!({"1.snapshot.n.0": 2}), json!({"1.snapshot": {"n": [2]}})),
        ("eventAbsentPaths", json!(["1.colour"]), json!(["1.snapshot.n"])),
        ("messageCount", json!(1), json!(0)),
        ("messages", json!([{"id": "u"}]), json!([{"id": "v"}])),
        ("state", json!({"$ref": 1}), Value::Null),
        ("request", json!({"threadId": "a"}), json!({"runId": "c"})),
        ("requestAbsentPaths", json!(["resume"]), json!(["messages.0.id"])),
    ] {
        let files = [("a.json", right), ("b.json", wrong)];
        let corpus = load(&files.map(|(file, value)| (file, fixture("x", json!({key: value})))));
        let expected = [("a".to_owned(), Outcome::Passed), ("b".to_owned(), Outcome::Failed)];
        assert_eq!(outcomes(&corpus.unwrap()), expected, "{key}");
    }
    let unknown = load(&[("a.json", fixture("x", json!({"colours": 1})))]);
    assert!(unknown.unwrap_err().to_string().contains("unknown field `colours`"));
}

#[test]
fn the_official_format_binds_only_as_far_as_the_specification() {
    let custom = json!({"type": "CUSTOM", "name": "a.b", "value": 1});
    let corpus = load(&[
        ("CustomEvent/invalid/a.expect.json", json!({"keyword": "required"})),
        ("CustomEvent/invalid/a.json", json!({"type": "CUSTOM"})),
        ("CustomEvent/valid/a.json", custom),
        ("Tool/invalid/a.json", json!({"name": 1})),
        ("era.json", fixture("era-0-0-39-anything", json!({"outcome": "failed"}))),
        ("quiet.json", fixture("x", json!({"outcome": "completed", "noWarnings": true}))),
        ("words.json", fixture("x", json!({"warnings": ["another client's wording"]}))),
    ]);
    let corpus = corpus.unwrap();
    let found: Vec<_> = (outcomes(&corpus).iter().zip(corpus.cases()))
        .map(|((name, outcome), case)| format!("{name} {} {outcome}", case.level))
        .collect();
    assert_eq!(
        found,
        [
            "CustomEvent/invalid/a required passed",
            "CustomEvent/valid/a required passed",
            "Tool/invalid/a required passed",
            "era recommended unsupported",
            "quiet required passed",
            "quiet+warnings recommended failed",
            "words required passed",
            "words+warnings recommended passed",
        ]
    );
}

#[test]
fn filters_of_one_kind_are_alternatives_and_all_kinds_must_hold() {
    let corpus = Corpus::builtin();
    let names = |filter: Filter| -> Vec<_> {
        filter.select(&corpus).unwrap().iter().map(|case| case.name.clone()).collect()
    };
    let filter = Filter::default().rule("chunk-11").rule("FOLD").case("consumer/ch*s").unwrap();
    assert_eq!(names(filter.clone()), ["consumer/chunks/metadata-only"]);
    let error = filter.clone().level(Level::Wire).select(&corpus).unwrap_err();
    assert_eq!(error.to_string(), "no case meets all the filters together");
    let error = filter.skip("consumer/chunk").unwrap().select(&corpus).unwrap_err();
    assert_eq!(
        error.to_string(),
        "no case has a name like `consumer/chunk`; `wire suite --list` shows the cases"
    );
}
