//! A log destination whose writes never block.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{fmt, mem, thread};

/// The queue's capacity. The batch that is being written may be as large again.
const QUEUE_BYTES: usize = 8 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Queues log lines for a background thread, so that a paused log reader blocks no turn.
///
/// A line that does not fit into the 8 MiB queue is dropped. When the destination accepts data
/// again, the warning `dropped log lines` gives their `line_count`. Each `write` is one line, which
/// is how `tracing-subscriber` calls it.
///
/// ```
/// let (writer, _flush_guard) = wire_serve::LogWriter::spawn(std::io::stderr())?;
/// tracing_subscriber::fmt().with_writer(writer).init();
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct LogWriter {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    dropped_line_count: u64,
    is_closed: bool,
}

/// When dropped, stops its [`LogWriter`] and waits up to a second for the queued lines.
#[derive(Debug)]
#[must_use = "the log is written only until the guard is dropped"]
pub struct LogFlushGuard {
    writer: Arc<LogWriter>,
    thread_exit: mpsc::Receiver<()>,
}

impl LogWriter {
    /// Starts the thread that writes to `destination`. Keep the guard until the program exits.
    ///
    /// # Errors
    ///
    /// If the thread cannot be created.
    pub fn spawn(
        destination: impl Write + Send + 'static,
    ) -> io::Result<(Arc<Self>, LogFlushGuard)> {
        let writer = Arc::new(Self { queue: Mutex::default(), changed: Condvar::new() });
        let (exit_sender, thread_exit) = mpsc::channel();
        let guard = LogFlushGuard { writer: writer.clone(), thread_exit };
        thread::Builder::new().name("wire-log".into()).spawn(move || {
            writer.drain_into(destination);
            drop(exit_sender);
        })?;
        Ok((guard.writer.clone(), guard))
    }

    fn drain_into(&self, mut destination: impl Write) {
        loop {
            let is_idle = |queue: &mut Queue| {
                queue.bytes.is_empty() && queue.dropped_line_count == 0 && !queue.is_closed
            };
            let queue = self.changed.wait_while(self.lock_queue(), is_idle);
            let mut queue = queue.unwrap_or_else(PoisonError::into_inner);
            let (batch, line_count) =
                (mem::take(&mut queue.bytes), mem::take(&mut queue.dropped_line_count));
            drop(queue);
            if line_count > 0 {
                // Through the subscriber, so that it has the format of the other lines.
                tracing::warn!(line_count, "dropped log lines");
            } else if batch.is_empty() {
                return;
            }
            // A failed write has nowhere to be reported.
            let _ = destination.write_all(&batch).and_then(|()| destination.flush());
        }
    }

    fn lock_queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for &LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = self.lock_queue();
        if queue.bytes.is_empty() {
            self.changed.notify_one();
        }
        if queue.bytes.len() + line.len() > QUEUE_BYTES {
            queue.dropped_line_count += 1;
        } else {
            queue.bytes.extend_from_slice(line);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for LogWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogWriter").finish_non_exhaustive()
    }
}

impl Drop for LogFlushGuard {
    fn drop(&mut self) {
        self.writer.lock_queue().is_closed = true;
        self.writer.changed.notify_one();
        let _ = self.thread_exit.recv_timeout(FLUSH_TIMEOUT);
    }
}
