use std::fs;

use axum::http::request::Parts;
use wire_serve::{Edge, Issuer};

use crate::support::harness::{Event, call, output, scripted, token};
use crate::support::{KEY, builder};

#[tokio::test]
async fn two_subjects_naming_one_thread_get_two_sessions() {
    let (server, mut actors) = scripted(builder()).await;
    let mut ada = server.post("/agui", "t", "r").open().await;
    let ada_turn = actors.next().await;
    let mut bob = server.post("/agui", "t", "r").by("bob").open().await;
    let bob_turn = actors.next().await;

    assert_eq!(ada_turn.turn.identity.subject(), "ada");
    assert_eq!(bob_turn.turn.identity.session(), Issuer::new(KEY).issue("bob", "t"));
    assert_ne!(ada_turn.turn.identity.session(), bob_turn.turn.identity.session());
    ada_turn.say([token("for ada"), Event::Done]);
    bob_turn.say([token("for bob"), Event::Done]);
    assert!(!ada.read_text().await.contains("for bob"));
    assert!(bob.read_text().await.contains("for bob"));
}

#[tokio::test]
async fn another_subjects_run_is_not_found() {
    let (server, mut actors) = scripted(builder()).await;
    let mut ada = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;

    let theirs = server.cancel("t", "r").by("bob").refused(404, "unknown_run").await;
    assert_eq!(theirs, server.cancel("t", "never").refused(404, "unknown_run").await);
    server.rejoin("t", "r").by("bob").refused(404, "unknown_run").await;
    actor.finish();
    assert_eq!(ada.outcome().await, "success");
}

#[tokio::test]
async fn every_route_needs_credentials() {
    let (server, actors) = scripted(builder()).await;
    for credentials in ["", "Bearer", "Bearer wrong", "Basic ada-token", "ada-token"] {
        let socket = crate::support::client::Request::new(server.address, "GET", "/ws");
        let (agui, events) = (server.post("/agui", "t", "r"), server.post("/events", "t", "r"));
        for request in [agui, events, socket, server.rejoin("t", "r"), server.cancel("t", "r")] {
            request.header("authorization", credentials).refused(401, "unauthorized").await;
        }
    }
    let response = server.post("/agui", "t", "r").without("authorization").send().await;
    assert_eq!(response.headers["www-authenticate"], r#"Bearer realm="wire""#);
    let response = server.post("/agui", "t", "r").by("nobody").send().await;
    assert_eq!(
        response.headers["www-authenticate"],
        r#"Bearer realm="wire", error="invalid_token""#
    );
    assert!(actors.none_started());
}

#[tokio::test]
async fn an_empty_subject_is_nobody() {
    let anyone = Edge::builder(|_: &Parts| Some(String::new()), Issuer::random());
    let (server, _actors) = scripted(anyone).await;
    server.post("/agui", "t", "r").refused(401, "unauthorized").await;
}

#[tokio::test]
async fn the_session_id_is_never_sent() {
    let (server, mut actors) = scripted(builder()).await;
    for (path, thread) in [("/agui", "my \"thread\""), ("/events", "other")] {
        let mut response = server.post(path, thread, "r").open().await;
        let actor = actors.next().await;
        let id = actor.turn.identity.session().to_string();
        // Long enough to be fragmented, with the id across every cut.
        let caption = format!("{id}-").repeat(3000);
        actor.say([call("c"), output("c", &format!("sandbox-{id}"), false)]);
        actor.say([Event::Image { data: vec![], caption }, Event::Done]);

        let text = response.read_text().await;
        assert!(!text.contains(&id[..16]) && !text.contains(&id[16..]));
        response.ending().await;
        let result = &response.events.iter().find(|event| event.to_string().contains("sandbox"));
        let result = result.map(|event| event.get("data").unwrap_or(event)).unwrap();
        assert_eq!(result["content"], format!("sandbox-{thread}"));
    }
}

#[test]
fn a_version_1_key_file_gives_the_same_ids_for_ever() {
    let issuer = Issuer::from_key_file("tests/fixtures/id-v1.key").unwrap();
    assert_eq!(issuer.issue("ada", "thread-1").as_str(), "cbabd9a97ffa68aa84607f1fe9e6a03c");
    assert_eq!(issuer.fingerprint(), "e4928179ceba4bb15f323db20fe80201");
    assert_ne!(issuer.issue("ab", "c"), issuer.issue("a", "bc"));
}

#[test]
fn a_key_file_is_made_once_and_for_its_owner_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state/id.key");
    let made = Issuer::from_key_file(&path).unwrap().fingerprint();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o077, 0);

    let as_an_editor_saves_it =
        format!("\u{feff}{}\r\n", fs::read_to_string(&path).unwrap().trim());
    fs::write(&path, as_an_editor_saves_it).unwrap();
    assert_eq!(Issuer::from_key_file(&path).unwrap().fingerprint(), made);

    fs::write(&path, "wire-id-key 1 abc").unwrap();
    let error = Issuer::from_key_file(&path).unwrap_err().to_string();
    assert!(error.contains("id.key") && error.contains("64 hex digits"), "{error}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "wire-id-key 1 abc");
}

#[tokio::test]
async fn a_token_from_a_file_may_end_in_a_line_break() {
    let tokens = wire_serve::Tokens::new([("ada", "ada-token\r\n"), ("bob", "\n")]);
    let (server, _actors) = scripted(wire_serve::Edge::builder(tokens, Issuer::random())).await;
    server.post("/agui", "t", "r").open().await;
    let blank = server.post("/agui", "t", "r").header("authorization", "Bearer ");
    blank.refused(401, "unauthorized").await;
}

#[test]
#[should_panic(expected = r#""ada" and "bob" need tokens of their own"#)]
fn two_subjects_cannot_share_a_token() {
    wire_serve::Tokens::new([("ada", "same"), ("ada", "same"), ("bob", "same")]);
}
