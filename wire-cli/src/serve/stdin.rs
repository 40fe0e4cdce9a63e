//! Streams a run input to a harness's stdin, so that a large one is not held twice.

use std::io::{self, BufWriter, Write};
use std::thread;

use agui_observer::model::RunAgentInput;
use tokio::io::{DuplexStream, duplex};
use tokio_util::io::SyncIoBridge;
use wire_core::ValueAsSerde;

const BUFFER_BYTES: usize = 64 << 10;

/// Returns `input` as one line of JSON. A thread of its own encodes and frees `input`, and ends
/// early if the returned stream is dropped.
pub fn stream_input(input: RunAgentInput) -> io::Result<DuplexStream> {
    let (reader, writer) = duplex(BUFFER_BYTES);
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, SyncIoBridge::new(writer));
    thread::Builder::new().spawn(move || {
        serde_json::to_writer(&mut writer, &ValueAsSerde(input))?;
        writer.write_all(b"\n")?;
        writer.flush()
    })?;
    Ok(reader)
}
