//! Bounds on memory and tasks. They are measured for the whole process, so these tests have their
//! own, and run one at a time.
#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "the other test binary uses the rest")]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::{StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Handle;

use crate::support::harness::{Event, call, token};
use crate::support::{Server, builder, input, settled, until};

const MIB: usize = 1 << 20;

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}

#[tokio::test]
async fn load_leaves_memory_and_tasks_bounded() {
    a_stalled_reader_holds_back_200_mb().await;
    aborted_requests_leave_nothing_behind().await;
}

async fn a_stalled_reader_holds_back_200_mb() {
    const PIECE: usize = 10_000;
    const PIECES: usize = 20_000;
    let given = Arc::new(AtomicUsize::new(0));
    let count = given.clone();
    let server = Server::start(builder(), move |_| {
        let count = count.clone();
        let piece = move || {
            count.fetch_add(1, Relaxed);
            token(&"x".repeat(PIECE))
        };
        stream::repeat_with(piece).take(PIECES).chain(stream::iter([Event::Done]))
    });
    let server = server.await;

    let before = resident_bytes();
    let mut reader = server.post("/agui", "t", "r").open().await;
    let seen = settled(&given).await;
    let grown = resident_bytes().saturating_sub(before);
    println!("stalled after {} bytes, with memory up by {grown} bytes", seen * PIECE);
    assert!(seen < PIECES / 4 && grown < 10 * MIB);

    let (mut received, mut tail) = (0, Vec::new());
    while let Some(chunk) = reader.try_chunk().await.unwrap() {
        received += chunk.len();
        tail = [&tail[tail.len().saturating_sub(500)..], &chunk].concat();
    }
    let grown = resident_bytes().saturating_sub(before);
    println!("read all {received} bytes, with memory up by {grown} bytes");
    assert!(received > PIECE * PIECES && grown < 16 * MIB);
    let last = format!("id: {}\ndata: {{\"type\":\"RUN_FINISHED\"", PIECES + 4);
    assert!(String::from_utf8(tail).unwrap().contains(&last));
}

async fn aborted_requests_leave_nothing_behind() {
    const CYCLES: usize = 10_000;
    const THREADS: usize = 20;
    // Each harness stream holds a reference.
    let streams = Arc::new(());
    let handle = Arc::downgrade(&streams);
    let server = Server::start(builder(), move |_| {
        let alive = handle.upgrade();
        stream::iter([call("c")]).chain(stream::pending()).inspect(move |_| _ = &alive)
    });
    let server = server.await;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let files = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let (tasks_before, files_before, memory_before) = (tasks(), files(), resident_bytes());

    let cycles = stream::iter(0..THREADS).for_each_concurrent(None, async |thread| {
        for cycle in 0..CYCLES / THREADS {
            connect_and_abort(&server, thread, cycle).await;
        }
    });
    cycles.await;
    until(|| tasks() <= tasks_before && files() <= files_before).await;
    assert_eq!((server.edge.active_turns(), Arc::strong_count(&streams)), (0, 1));
    // What remains is the record of each run, which retention bounds.
    assert!(resident_bytes().saturating_sub(memory_before) < CYCLES * 3000);
    for thread in 0..THREADS {
        server.post("/agui", &thread.to_string(), "again").open().await;
    }
}

/// Leaves in mid-request, just after it, or in mid-stream; by a reset or by an orderly close.
async fn connect_and_abort(server: &Server, thread: usize, cycle: usize) {
    let body = input(&thread.to_string(), &cycle.to_string()).to_string();
    let (path, length) = (["/agui", "/events", "/agui"][cycle % 3], body.len());
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ada-token\r\n\
         content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
    );
    let mut tcp = TcpStream::connect(server.address).await.unwrap();
    if !cycle.is_multiple_of(7) {
        tcp.set_zero_linger().unwrap();
    }
    let cut = if cycle.is_multiple_of(5) { request.len() - 9 } else { request.len() };
    tcp.write_all(&request.as_bytes()[..cut]).await.unwrap();
    match cycle % 5 {
        0 => {}
        1 => tokio::task::yield_now().await,
        _ => {
            let mut status = [0; 12];
            tcp.read_exact(&mut status).await.unwrap();
            assert_eq!(str::from_utf8(&status), Ok("HTTP/1.1 200"));
        }
    }
}
