//! Message snapshots, beside the same rule applied to a plain list.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::run;

const ROLES: [&str; 3] = ["user", "activity", "reasoning"];

fn message(id: u8, role: &str, round: usize) -> Value {
    let id = id.to_string();
    match role {
        "activity" => {
            json!({ "id": id, "role": role, "activityType": "t", "content": { "n": round } })
        }
        _ => json!({ "id": id, "role": role, "content": round.to_string() }),
    }
}

fn reconcile(held: &mut Vec<Value>, snapshot: &[Value]) {
    let spares = |role: &Value| {
        ROLES[1..].iter().any(|it| role == it) && snapshot.iter().all(|it| it["role"] != *role)
    };
    held.retain_mut(|old| match snapshot.iter().find(|new| new["id"] == old["id"]) {
        Some(new) => {
            old.clone_from(new);
            true
        }
        None => spares(&old["role"]),
    });
    for new in snapshot {
        if !held.contains(new) {
            held.push(new.clone());
        }
    }
}

fn caller(id: u8) -> Value {
    let function = json!({ "name": "f", "arguments": "" });
    let call = json!({ "id": format!("c{id}"), "type": "function", "function": function });
    json!({ "id": id.to_string(), "role": "assistant", "toolCalls": [call] })
}

fn answer(held: &mut Vec<Value>, id: u8, round: usize) -> Value {
    let (own_id, call) = (format!("r{round}"), format!("c{id}"));
    let is_passed = |it: &&Value| it["role"] == "tool" || it["role"] == "activity";
    let after = held.iter().position(|it| *it == caller(id)).map_or(held.len(), |at| at + 1);
    let at = after + held[after..].iter().take_while(is_passed).count();
    held.insert(at, json!({ "id": own_id, "role": "tool", "toolCallId": call, "content": "" }));
    json!({ "type": "TOOL_CALL_RESULT", "messageId": own_id, "toolCallId": call, "content": "" })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn results_find_their_place_between_snapshots(
        rounds in prop::collection::vec((0..8u8, 0..3u8, any::<u64>()), 1..40),
    ) {
        let (mut held, mut lines) = (Vec::new(), String::new());
        for (round, (step, id, picks)) in rounds.into_iter().enumerate() {
            let event = if step < 3 {
                answer(&mut held, id, round)
            } else if step < 5 {
                let new = message(10 + round as u8, "activity", 0);
                held.push(new.clone());
                json!({
                    "type": "ACTIVITY_SNAPSHOT", "messageId": new["id"], "activityType": "t",
                    "content": new["content"],
                })
            } else {
                // Most messages stay; activities are restated, or change their role, more seldom.
                let kept = held.iter().enumerate().filter(|(at, it)| {
                    picks >> (at % 32 * 2) & 3 > 0 && (step > 5 || it["role"] != "activity")
                });
                let mut messages: Vec<_> = kept.map(|(_, it)| it.clone()).collect();
                if let Some(it) = messages.iter_mut().find(|it| step == 7 && it["role"] == "activity") {
                    *it = json!({ "id": it["id"], "role": "user", "content": "" });
                }
                messages.extend(Some(caller(id)).filter(|it| !messages.contains(it)));
                reconcile(&mut held, &messages);
                json!({ "type": "MESSAGES_SNAPSHOT", "messages": messages })
            };
            lines += &format!("{event}\n");
        }
        prop_assert_eq!(run(&lines).messages(), json!(held));
    }

    #[test]
    fn any_series_of_snapshots_follows_the_rule(
        rounds in prop::collection::vec(prop::collection::btree_map(0..8u8, 0..3usize, 0..5), 1..12),
    ) {
        let (mut held, mut lines) = (Vec::new(), String::new());
        for (round, roles) in rounds.iter().enumerate() {
            let messages: Vec<_> =
                roles.iter().map(|(&id, &role)| message(id, ROLES[role], round)).collect();
            reconcile(&mut held, &messages);
            lines += &format!("{}\n", json!({ "type": "MESSAGES_SNAPSHOT", "messages": messages }));
        }
        let read = run(&lines);
        prop_assert_eq!(read.messages(), json!(held));
        prop_assert_eq!(read.consumer.messages().len(), held.len());
        let backwards: Vec<_> = read.consumer.messages().rev().collect();
        prop_assert!(backwards.into_iter().rev().eq(read.consumer.messages()));
        for id in (0..8).map(|id| id.to_string()) {
            let is_held = held.iter().any(|it| it["id"] == id);
            prop_assert_eq!(read.consumer.message(&id).is_some(), is_held);
        }
    }
}
