use std::io;

use agui_observer::HideTool;
use wire_serve::Builder;

use super::socket::Socket;
use crate::support::harness::{Event, call, output, scripted};
use crate::support::{SECRET, builder};

/// All that each route sends of one turn.
async fn on_every_route(builder: Builder, events: impl Fn() -> Vec<Event>) -> Vec<String> {
    let (server, mut actors) = scripted(builder).await;
    let mut sent = Vec::new();
    let routes = [("agui", "*/*"), ("events", "*/*"), ("events", "application/jsonl")];
    for (run, (path, accept)) in ["1", "2", "3"].into_iter().zip(routes) {
        let request = server.post(&format!("/{path}"), "t", run).header("accept", accept);
        let mut response = request.open().await;
        actors.next().await.say(events());
        sent.push(response.read_text().await);
        sent.push(server.rejoin("t", run).open().await.read_text().await);
    }
    let mut socket = Socket::open(&server).await;
    for protocol in ["agui", "events"] {
        socket.start(protocol, "t", protocol).await;
        actors.next().await.say(events());
        sent.push(serde_json::to_string(&socket.rest_of_run().await).unwrap());
    }
    sent
}

fn failing_tools() -> Vec<Event> {
    vec![
        call("a"),
        output("a", &format!("shell: \"{SECRET}\" was refused\n"), true),
        call("b"),
        Event::Crash { id: "b".into(), stderr: format!("b lost {SECRET}") },
        Event::Done,
    ]
}

fn injected_context() -> Vec<Event> {
    let (small, fragmented) = (SECRET.to_owned(), SECRET.repeat(10_000));
    vec![Event::Context { text: small }, Event::Context { text: fragmented }, Event::Done]
}

#[tokio::test]
async fn an_error_events_text_is_on_no_route() {
    let events = || vec![Event::Failed { error: io::Error::other(SECRET) }];
    for text in on_every_route(builder(), events).await {
        assert!(!text.contains(SECRET) && text.contains("The agent turn failed."), "{text}");
    }
}

#[tokio::test]
async fn a_failed_tools_text_is_on_no_route_unless_the_host_asks() {
    for text in on_every_route(builder(), failing_tools).await {
        assert!(!text.contains(SECRET), "{text}");
        assert!(text.matches(r#""b""#).count() >= 2, "the call's id must stay: {text}");
    }
    for text in on_every_route(builder().reveal_tool_failures(), failing_tools).await {
        assert_eq!(text.matches(SECRET).count(), 2, "{text}");
    }
}

#[tokio::test]
async fn hidden_events_are_on_no_route_unless_the_host_asks() {
    for text in on_every_route(builder(), injected_context).await {
        assert!(!text.contains(SECRET) && !text.contains("fragment"), "{text}");
    }
    for text in on_every_route(builder().send_hidden_events(), injected_context).await {
        assert!(text.matches(SECRET).count() > 9_000);
    }
}

#[tokio::test]
async fn what_a_processor_hides_cannot_be_had_as_envelopes() {
    let (server, mut actors) =
        scripted(builder().vendor("acme").processor(HideTool::new("shell"))).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    let image = Event::Image { data: vec![], caption: String::new() };
    actors.next().await.say([call("c"), output("c", SECRET, false), image, Event::Done]);
    let text = response.read_text().await;
    assert!(!text.contains(SECRET) && text.contains("acme.Image"), "{text}");
    server.post("/events", "t", "e").refused(404, "envelopes_disabled").await;
}
