//! A TCP stream with timeouts for blocked writes, request heads and idle keep-alive connections.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use super::http1::{Tracker, Wait};
use crate::Limits;

const SMALL_WRITE_BYTES: usize = 512;
/// hyper doubles its read buffer, up to 400 KiB, whenever a read fills it, and keeps it for the
/// connection's lifetime. Reads of this size stop the growth at 16 KiB.
const MAX_READ_BYTES: u64 = 15 << 10;
/// By default the kernel queues 4 MiB and accepts no more until a third of it is sent, so a slow
/// reader would look stalled. At this size, every window update from the peer wakes the writer.
#[cfg(target_os = "linux")]
const UNSENT_BYTES: u32 = 128 << 10;

pub(crate) struct Connection {
    tcp: TcpStream,
    stall: Duration,
    request_timeout: Duration,
    connection_idle_timeout: Duration,
    tracker: Tracker,
    /// Runs while a write is blocked.
    write_timer: Option<Pin<Box<Sleep>>>,
    /// Runs while no request is in progress.
    read_timer: Option<(Wait, Pin<Box<Sleep>>)>,
}

impl Connection {
    pub fn new(tcp: TcpStream, limits: &Limits) -> Self {
        let Limits { stall, request_timeout, connection_idle_timeout, .. } = *limits;
        // Otherwise a token may wait for the acknowledgement of the previous one. This fails only
        // on a connection that is already closed.
        let _ = tcp.set_nodelay(true);
        #[cfg(target_os = "linux")]
        {
            let socket = socket2::SockRef::from(&tcp);
            // An unreachable client would count as a reader for as long as the kernel
            // retransmits: 15 minutes.
            let _ = socket.set_tcp_user_timeout(Some(stall));
            let _ = socket.set_tcp_notsent_lowat(UNSENT_BYTES);
        }
        Self {
            tcp,
            stall,
            request_timeout,
            connection_idle_timeout,
            tracker: Tracker::default(),
            write_timer: None,
            read_timer: None,
        }
    }

    /// Starts, stops or polls the read timer, according to the tracker's state.
    fn poll_read_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let wait = self.tracker.get_wait();
        self.read_timer.take_if(|(previous, _)| Some(*previous) != wait);
        let Some(wait) = wait else { return Poll::Pending };
        let limit = match wait {
            Wait::RequestHead => self.request_timeout,
            Wait::NextRequest => self.connection_idle_timeout,
        };
        self.read_timer.get_or_insert_with(|| (wait, Box::pin(sleep(limit)))).1.as_mut().poll(cx)
    }

    fn finish_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
        write: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let Poll::Ready(written_bytes) = write? else {
            let timer = self.write_timer.get_or_insert_with(|| Box::pin(sleep(self.stall)));
            ready!(timer.as_mut().poll(cx));
            // A reset frees what the kernel still buffers for this client.
            self.tcp.set_zero_linger()?;
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        };
        self.write_timer = None;
        let mut remaining_bytes = written_bytes;
        for slice in slices {
            let length = slice.len().min(remaining_bytes);
            self.tracker.record_write(&slice[..length]);
            remaining_bytes -= length;
        }
        // hyper does not read again after a response until it is woken.
        let _ = self.poll_read_timer(cx);
        Poll::Ready(Ok(written_bytes))
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buf.filled().len();
        let read = Pin::new(&mut (&mut self.tcp).take(MAX_READ_BYTES)).poll_read(cx, buf)?;
        self.tracker.record_read(&buf.filled()[start..]);
        if self.poll_read_timer(cx).is_ready() && read.is_pending() {
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        read.map(Ok)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.tcp).poll_write(cx, buf);
        self.finish_write(cx, &[IoSlice::new(buf)], write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // A token comes in three slices, and one `send` costs the kernel less than a `writev`.
        if bufs.iter().map(|buf| buf.len()).sum::<usize>() <= SMALL_WRITE_BYTES {
            let mut joined = [0; SMALL_WRITE_BYTES];
            let length = (&mut joined[..]).write_vectored(bufs)?;
            return self.poll_write(cx, &joined[..length]);
        }
        let write = Pin::new(&mut self.tcp).poll_write_vectored(cx, bufs);
        self.finish_write(cx, bufs, write)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}
