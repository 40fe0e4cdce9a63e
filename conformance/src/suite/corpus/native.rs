//! Our own case files.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Members, payload, request_input, sse_body};
use crate::suite::case::Expect;
use crate::suite::protocol::{OPERATIONS, raw};
use crate::suite::{Case, Level};

const FORMAT: u32 = 1;
/// Stands for a long text, which `fill` describes.
const FILL_MARK: &str = "<fill>";
const MAX_FILL_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: u32,
    operation: String,
    #[serde(default)]
    defaults: Members,
    cases: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Head {
    name: String,
    fill: Option<Fill>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fill {
    text: String,
    times: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    rule: String,
    level: Level,
    point: String,
    #[serde(rename = "fill")]
    _fill: Option<Fill>,
    #[serde(default)]
    input: Members,
    stream: Option<Vec<Box<RawValue>>>,
    lines: Option<Vec<Box<RawValue>>>,
    chunks: Option<Vec<Chunk>>,
    chunk_size: Option<std::num::NonZeroUsize>,
    expect: Expect,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a chunk is a string or a list of bytes")]
enum Chunk {
    Text(String),
    Bytes(Vec<u8>),
}

pub(super) fn read(file_name: &str, text: &str) -> Result<Vec<Case>, String> {
    let Versioned { format } = parse(text)?;
    if format != FORMAT {
        return Err(format!("is in format {format}, and this version of Wire reads {FORMAT}"));
    }
    let file: File = parse(text)?;
    if !OPERATIONS.contains(&file.operation.as_str()) {
        let known = OPERATIONS.join(", ");
        return Err(format!("`{}` is not among the operations: {known}", file.operation));
    }
    let cases = (1..).zip(&file.cases).map(|(number, text)| {
        let Head { name, fill } =
            parse(text.get()).map_err(|problem| format!("{problem} of case {number}"))?;
        let entry = match fill {
            Some(fill) => fill.expand(text.get()).and_then(|text| parse(&text)),
            None => parse::<Entry>(text.get()),
        };
        let entry = entry.map_err(|problem| format!("{problem} of case `{name}`"))?;
        Ok(entry.into_case(file_name, &file))
    });
    cases.collect()
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

impl Fill {
    fn expand(&self, case: &str) -> Result<String, String> {
        let quoted = raw(&self.text);
        let escaped = &quoted.get()[1..quoted.get().len() - 1];
        let marks = case.matches(FILL_MARK).count().max(1);
        if escaped.len().max(1).saturating_mul(self.times).saturating_mul(marks) > MAX_FILL_BYTES {
            return Err(format!("more than {} MiB comes from the `fill`", MAX_FILL_BYTES >> 20));
        }
        Ok(case.replace(FILL_MARK, &escaped.repeat(self.times)))
    }
}

impl Entry {
    fn into_case(self, file_name: &str, file: &File) -> Case {
        let mut input = file.defaults.clone();
        input.extend(self.input);
        if let Some(events) = &self.stream {
            input.insert("body".to_owned(), sse_body(events));
        }
        if let Some(lines) = &self.lines {
            input
                .insert("lines".to_owned(), raw(&Vec::from_iter(lines.iter().map(|l| payload(l)))));
        }
        if let Some(chunks) = &self.chunks {
            let mut pieces: Vec<&[u8]> = chunks.iter().map(Chunk::bytes).collect();
            if let Some(size) = self.chunk_size {
                pieces = pieces.into_iter().flat_map(|piece| piece.chunks(size.get())).collect();
            }
            input.insert("chunks".to_owned(), raw(&pieces));
        }
        Case {
            name: format!("{file_name}/{}", self.name),
            operation: file.operation.clone(),
            rule: self.rule,
            level: self.level,
            point: self.point,
            input: request_input(&input),
            expect: self.expect,
            left_out: None,
        }
    }
}

impl Chunk {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}
