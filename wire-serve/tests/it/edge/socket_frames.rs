//! RFC 6455 framing, from raw bytes.

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Message;

use super::socket::Socket;
use crate::support::harness::scripted;
use crate::support::{builder, input, limited};

#[tokio::test]
async fn the_close_code_names_the_violation() {
    let (server, _actors) = scripted(limited(|limits| limits.body_bytes = 150)).await;
    type Frames<'a> = &'a [(u8, &'a [u8])];
    let cases: [(Frames<'_>, u16); 13] = [
        (&[(0xc1, b"{}")], 1002),
        (&[(0x83, b"")], 1002),
        (&[(0x80, b"{}")], 1002),
        (&[(0x01, b"{"), (0x81, b"}")], 1002),
        (&[(0x09, b"")], 1002),
        (&[(0x89, &[0; 126])], 1002),
        (&[(0x88, b"\x03")], 1002),
        (&[(0x88, &1005_u16.to_be_bytes())], 1002),
        (&[(0x81, b"\xff")], 1007),
        (&[(0x88, b"\x03\xe8\xff")], 1007),
        (&[(0x81, &[b' '; 151])], 1009),
        (&[(0x01, &[b' '; 100]), (0x80, &[b' '; 51])], 1009),
        (&[(0x88, &4000_u16.to_be_bytes())], 4000),
    ];
    for (frames, expected_code) in cases {
        let mut socket = Socket::open(&server).await;
        for (first_byte, payload) in frames {
            socket.send_frame(*first_byte, payload).await;
        }
        assert_eq!(socket.close_code().await, expected_code, "{frames:?}");
    }

    let mut socket = Socket::open(&server).await;
    socket.0.get_mut().write_all(b"\x81\x02{}").await.unwrap();
    assert_eq!(socket.close_code().await, 1002, "an unmasked frame");
}

#[tokio::test]
async fn fragments_may_split_characters_and_surround_pings() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    let mut input = input("潮汐", "r");
    input["messages"] = json!([{ "id": "m", "role": "user", "content": "潮".repeat(9000) }]);
    let text = json!({ "version": 1, "type": "start", "input": input }).to_string();
    socket.send_frame(0x01, b"").await;
    for (index, fragment) in text.as_bytes().chunks(5003).enumerate() {
        socket.send_frame(0x00, fragment).await;
        socket.send_frame(0x89, &[index as u8]).await;
        assert_eq!(socket.frame().await, Message::Pong(vec![index as u8].into()));
    }
    socket.send_frame(0x80, b"").await;
    let received = actors.next().await.turn.input;
    assert!(received.thread_id == "潮汐" && format!("{received:?}").contains(&"潮".repeat(9000)));
}

#[tokio::test]
async fn every_ping_of_a_burst_gets_its_pong() {
    let (server, _actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    for index in 0..200 {
        socket.send_frame(0x89, &[index]).await;
    }
    for index in 0..200 {
        assert_eq!(socket.frame().await, Message::Pong(vec![index].into()));
    }
}
