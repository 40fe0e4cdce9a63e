//! Where a turn's task runs.

use std::{io, thread};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// Indexing, serialising and dropping an input take time in proportion to its size, and the
/// harness does some of that whenever it likes. Above this size the turn gets its own thread, so
/// that none of it delays other streams. The input budget bounds the number of such threads.
const SHARED_THREAD_INPUT_BYTES: usize = 1 << 20;

pub(super) fn spawn_turn(
    input_bytes: usize,
    task: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    if input_bytes <= SHARED_THREAD_INPUT_BYTES {
        tokio::spawn(task);
        return Ok(());
    }
    // The thread ends when the runtime drops its tasks, this one among them.
    let (mut runtime_guard, runtime_dropped) = oneshot::channel::<()>();
    tokio::spawn(async move { runtime_guard.closed().await });
    let runtime = Handle::current();
    let run_task = move || {
        runtime.block_on(async {
            tokio::select! { biased; _ = runtime_dropped => {} () = task => {} }
        });
    };
    thread::Builder::new().name("wire-turn".into()).spawn(run_task).map(drop)
}
