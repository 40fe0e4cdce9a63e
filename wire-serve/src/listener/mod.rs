//! Accepts connections, with the socket options and timeouts that a router cannot set itself.

mod connection;
mod http1;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};

use self::connection::Connection;
use crate::Limits;
use crate::refusal::Refusal;

/// The pause after a failed `accept`, and the time that a rejected connection may occupy the spare
/// file descriptor.
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Listener {
    tcp: TcpListener,
    limits: Limits,
    /// Closed when the process is out of file descriptors, to accept one connection and send 503.
    spare_descriptor: Option<TcpSocket>,
}

impl Listener {
    pub fn new(tcp: TcpListener, limits: Limits) -> Self {
        Self { tcp, limits, spare_descriptor: TcpSocket::new_v4().ok() }
    }

    async fn reject_next_connection(&mut self, error: io::Error) {
        let had_spare = self.spare_descriptor.take().is_some();
        match poll_immediate(self.tcp.accept()).await {
            Some(Ok((tcp, _))) => {
                tracing::error!(%error, "cannot accept a connection; sent 503");
                let _ = timeout(RETRY_DELAY, send_unavailable(tcp)).await;
            }
            // `accept` reports EMFILE even if no connection is waiting.
            None if had_spare => {}
            _ => {
                tracing::error!(%error, "cannot accept a connection");
                sleep(RETRY_DELAY).await;
            }
        }
        self.spare_descriptor = TcpSocket::new_v4().ok();
    }
}

impl axum::serve::Listener for Listener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        loop {
            match self.tcp.accept().await {
                Ok((tcp, peer)) => {
                    self.spare_descriptor =
                        self.spare_descriptor.take().or_else(|| TcpSocket::new_v4().ok());
                    return (Connection::new(tcp, &self.limits), peer);
                }
                Err(error) if is_peer_error(&error) => {}
                Err(error) => self.reject_next_connection(error).await,
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}

fn is_peer_error(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset)
}

async fn send_unavailable(mut tcp: TcpStream) -> io::Result<u64> {
    // Some clients treat a response that precedes their request as a protocol error.
    tcp.readable().await?;
    let body = Refusal::OutOfResources.to_body();
    let response = format!(
        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\n\
         cache-control: no-store\r\nretry-after: 1\r\nconnection: close\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    tcp.write_all(response.as_bytes()).await?;
    tcp.shutdown().await?;
    // Closing with unread input would reset the connection, and could discard the response.
    tokio::io::copy(&mut tcp, &mut tokio::io::sink()).await
}
