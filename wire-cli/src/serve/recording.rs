//! What is served when there is no command: a run of axio with a scripted model.

use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use wire_serve::HarnessLine;

/// About the pace of a model.
const PAUSE: Duration = Duration::from_millis(25);

pub fn replay() -> impl Stream<Item = HarnessLine> + use<> {
    stream::iter(include_str!("recording.jsonl").lines()).then(|line| {
        let line = HarnessLine(line.to_owned());
        async {
            tokio::time::sleep(PAUSE).await;
            line
        }
    })
}
