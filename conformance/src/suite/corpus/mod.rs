//! Finds cases: the embedded ones, or files in our format or the official one.

mod builtin;
mod native;
mod official;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use serde_json::value::RawValue;
use walkdir::WalkDir;

use super::error::read_text;
use super::protocol::raw;
use super::{Case, Error};

/// The members of a JSON object, each as it was spelt.
type Members = BTreeMap<String, Box<RawValue>>;

/// A list of cases with distinct names.
#[derive(Clone, Debug)]
pub struct Corpus(Vec<Case>);

impl Corpus {
    /// Wire's own cases.
    pub fn builtin() -> Self {
        let files = builtin::FILES.iter().map(|(name, text)| {
            native::read(name, text).unwrap_or_else(|problem| panic!("corpus/{name}: {problem}"))
        });
        Self(files.flatten().collect())
    }

    /// Reads one JSON file, or all under a folder: files as [`export`](Self::export) writes them,
    /// and the streams and documents of the official AG-UI corpus.
    ///
    /// # Errors
    /// If a file cannot be read or is in none of these formats, or if there is no case.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut cases = Vec::new();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        };
        for entry in walk.filter_entry(visible) {
            let entry = entry.map_err(|error| match (error.path(), error.io_error()) {
                (Some(path), Some(cause)) => Error::file(path, cause),
                _ => Error::file(path, error),
            })?;
            let file = entry.path();
            let lower = entry.file_name().to_string_lossy().to_lowercase();
            let holds_cases = lower.ends_with(".json") && !lower.ends_with(".expect.json");
            if entry.file_type().is_dir() || !(holds_cases || entry.depth() == 0) {
                continue;
            }
            let found = read_file(file, &name_of(file, entry.depth()), &read_text(file)?);
            cases.extend(found.map_err(|problem| Error::file(file, problem))?);
        }
        let mut names = HashSet::new();
        if let Some(again) = cases.iter().find(|case| !names.insert(&case.name)) {
            return Err(Error::file(path, format!("two cases are named `{}`", again.name)));
        }
        if cases.is_empty() {
            return Err(Error::file(path, "holds no case; cases are read from *.json files"));
        }
        Ok(Self(cases))
    }

    /// Writes the files of the built-in corpus under `folder`.
    ///
    /// # Errors
    /// If writing fails, or if a file is already there with other content; then none is written.
    pub fn export(folder: impl AsRef<Path>) -> Result<(), Error> {
        let folder = folder.as_ref();
        let files =
            builtin::FILES.iter().map(|(name, text)| (folder.join(format!("{name}.json")), text));
        for (path, text) in files.clone() {
            if fs::read(&path).is_ok_and(|present| present != text.as_bytes()) {
                return Err(Error::file(&path, "exists and differs; export to a new folder"));
            }
        }
        for (path, text) in files {
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text))
                .map_err(|error| Error::file(&path, error))?;
        }
        Ok(())
    }

    /// The cases, in the order that they run.
    pub fn cases(&self) -> &[Case] {
        &self.0
    }
}

/// The last `depth` parts of a path, at least one, without the extension.
fn name_of(file: &Path, depth: usize) -> String {
    let stem = file.with_extension("");
    let parts: Vec<_> = stem.iter().map(|part| part.to_string_lossy()).collect();
    parts[parts.len().saturating_sub(depth.max(1))..].join("/")
}

fn read_file(file: &Path, name: &str, text: &str) -> Result<Vec<Case>, String> {
    if let Some(document) = official::document(file, name, text) {
        return document.map(|case| vec![case]);
    }
    let members: Members = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match (members.contains_key("cases"), members.contains_key("stream")) {
        (true, _) => native::read(name, text),
        (_, true) => official::stream(name, text),
        _ => Err("is no case file: it has neither `cases` nor `stream`".to_owned()),
    }
}

/// JSON on one line. Only white space can hold a raw line break.
fn one_line(json: &str) -> String {
    json.split(['\r', '\n']).map(|line| line.trim_matches([' ', '\t'])).collect()
}

/// The text that a list element stands for: a string is taken as it is, anything else as JSON.
fn payload(element: &RawValue) -> String {
    serde_json::from_str(element.get()).unwrap_or_else(|_| {
        // Producers write compact JSON, so that is what implementations are tuned to and tested
        // with here.
        let compact = wire_core::Json::parse(element.get());
        compact.map_or_else(|_| one_line(element.get()), |json| json.as_str().to_owned())
    })
}

fn sse_body(events: &[Box<RawValue>]) -> Box<RawValue> {
    raw(&events.iter().map(|event| format!("data: {}\n\n", payload(event))).collect::<String>())
}

/// A request's input, on one line.
fn request_input(members: &Members) -> Box<RawValue> {
    RawValue::from_string(one_line(raw(members).get())).expect("only white space was removed")
}
