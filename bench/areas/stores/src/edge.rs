//! A store as clients meet it: behind the edge, with the clients on the same thread.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use wire_serve::store::Store;
use wire_serve::{Edge, HarnessLine, Issuer, bearer_token};

use crate::{ROUNDS, STREAMS};

const ENDING: &str = r#"{"version":1,"type":"SessionEndEvent","data":{"stop_reason":"end_turn","total_usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}}"#;

/// The harness gives way to other tasks before every `together` tokens. Then the memory store sends
/// them at once, while Redis gathers more during each round trip; the count of events in a client's
/// read shows that.
pub async fn throughput(name: &str, store: impl Store, tokens: usize, together: usize) {
    let subject_is_token = |request: &_| bearer_token(request).map(str::to_owned);
    let edge = Edge::builder(subject_is_token, Issuer::random()).store(store).build(move |_| {
        let token = move |n: usize| async move {
            if n.is_multiple_of(together) {
                tokio::task::yield_now().await;
            }
            format!(r#"{{"version":1,"type":"TextDelta","data":{{"index":0,"delta":" 字{n}"}}}}"#)
        };
        stream::iter(0..tokens).then(token).chain(stream::iter([ENDING.into()])).map(HarnessLine)
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();

    let turn = |subject: usize, round: usize| async move {
        let body = format!(r#"{{"threadId":"t","runId":"{round}","messages":[]}}"#);
        let request = format!(
            "POST /agui HTTP/1.0\r\nauthorization: Bearer {subject}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut socket, mut answer) = (TcpStream::connect(address).await.unwrap(), Vec::new());
        socket.write_all(request.as_bytes()).await.unwrap();
        answer.reserve(200 * tokens);
        let mut reads = 0_usize;
        while socket.read_buf(&mut answer).await.unwrap() > 0 {
            reads += 1;
        }
        let count = |kind| memchr::memmem::find_iter(&answer, kind).count();
        assert_eq!((count("TEXT_MESSAGE_CONTENT"), count("RUN_FINISHED")), (tokens, 1));
        reads
    };
    let clients = async {
        let mut best = (Duration::MAX, 0);
        for round in 0..ROUNDS {
            let started = Instant::now();
            let turns = (0..STREAMS).map(|subject| tokio::spawn(turn(subject, round)));
            let reads: usize = join_all(turns).await.into_iter().map(Result::unwrap).sum();
            best = best.min((started.elapsed(), reads));
        }
        edge.shutdown().await;
        best
    };
    let (served, (time, reads)) = tokio::join!(edge.serve(listener), clients);
    served.unwrap();
    let events = (STREAMS * tokens) as f64;
    let (rate, per_read) = (events / time.as_secs_f64(), events / reads as f64);
    println!("    {name:<24} {rate:>12.0} events/s, {per_read:.1} in a read");
}
