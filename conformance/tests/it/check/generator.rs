//! Seeded streams that conform, and use every feature of the protocol in any order.

use fastrand::Rng;
use serde_json::{Value, json};

pub fn stream(seed: u64) -> Vec<Value> {
    let mut producer = Producer { rng: Rng::with_seed(seed), ..Producer::default() };
    for _ in 0..producer.rng.usize(1..4) {
        producer.run();
    }
    producer.events
}

#[derive(Clone)]
struct Item {
    /// What the types of its events start with.
    family: &'static str,
    /// The fields of its start.
    opening: Value,
}

impl Item {
    fn key(&self) -> &'static str {
        match self.family {
            "TOOL_CALL" => "toolCallId",
            "STEP" => "stepName",
            _ => "messageId",
        }
    }

    fn id(&self) -> Value {
        self.opening[self.key()].clone()
    }

    fn owner(&self) -> Value {
        self.opening["subagentRunId"].clone()
    }
}

#[derive(Default)]
struct Producer {
    rng: Rng,
    events: Vec<Value>,
    ids: u32,
    open: Vec<Item>,
    /// Text messages that were closed in this run.
    texts: Vec<Item>,
    unanswered: Vec<Item>,
    activities: Vec<Item>,
    subagents: Vec<Value>,
}

impl Producer {
    fn id(&mut self) -> Value {
        self.ids += 1;
        format!("id{}", self.ids).into()
    }

    fn text(&mut self) -> &'static str {
        self.rng.choice(["", "tide ", "\"\n\\", "潮汐", "🌊", "\u{2028}", "{}"]).unwrap()
    }

    /// Half of the time, nothing.
    fn maybe(&mut self, value: impl Into<Value>) -> Value {
        if self.rng.bool() { value.into() } else { Value::Null }
    }

    fn owner(&mut self) -> Value {
        let announced = self.rng.choice(&self.subagents).cloned();
        self.maybe(announced.unwrap_or("unannounced".into()))
    }

    /// Fields that are null are left out.
    fn emit(&mut self, kind: impl Into<String>, fields: Value) {
        let mut event = json!({ "type": kind.into() });
        let fields = fields.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
        event
            .as_object_mut()
            .unwrap()
            .extend(fields.map(|(key, value)| (key.clone(), value.clone())));
        if self.rng.u8(..5) == 0 {
            let key = format!("acme.{}", self.rng.u8(..3));
            event["metadata"] = json!({ key: { self.text(): self.maybe(1) } });
        }
        self.events.push(event);
    }

    fn run(&mut self) {
        let run = self.id();
        self.emit(
            "RUN_STARTED",
            json!({ "threadId": "t", "runId": run, "protocolVersion": "1.0" }),
        );
        self.reset_state();
        for _ in 0..self.rng.usize(..40) {
            self.act();
        }
        if self.rng.u8(..8) == 0 {
            self.emit("RUN_ERROR", json!({ "message": "The model is unavailable." }));
        } else {
            self.close_all();
            while let Some(id) = self.subagents.pop() {
                self.emit("SUBAGENT_FINISHED", json!({ "subagentRunId": id }));
            }
            let outcome = self.maybe(json!({ "type": "cancelled" }));
            self.emit("RUN_FINISHED", json!({ "threadId": "t", "runId": run, "outcome": outcome }));
        }
        (self.open, self.texts, self.unanswered, self.subagents) = Default::default();
    }

    fn act(&mut self) {
        match self.rng.u8(..20) {
            0..=3 => {
                let families =
                    ["TEXT_MESSAGE", "TOOL_CALL", "REASONING_MESSAGE", "REASONING", "STEP"];
                let family = self.rng.choice(families).unwrap();
                let item = self.item(family);
                self.start(item);
            }
            4..=7 => self.content(),
            8..=9 if !self.open.is_empty() => {
                let item = self.open.swap_remove(self.rng.usize(..self.open.len()));
                self.close(item);
            }
            10..=11 => self.chunks(),
            12..=13 if !self.unanswered.is_empty() => self.result(),
            14 => self.patch_state(),
            15 => self.activity(),
            16 => self.subagent(),
            17 if !self.texts.is_empty() => {
                let item = self.texts.swap_remove(self.rng.usize(..self.texts.len()));
                self.start(item);
            }
            18 if self.rng.bool() => self.snapshot(),
            _ => self.emit("CUSTOM", json!({ "name": "acme.note", "value": [null] })),
        }
    }

    fn item(&mut self, family: &'static str) -> Item {
        let mut item = Item { family, opening: json!({ "subagentRunId": self.owner() }) };
        let key = item.key();
        item.opening[key] = self.id();
        match family {
            "TEXT_MESSAGE" => {
                let role = self.rng.choice(["assistant", "assistant", "user", "system"]).unwrap();
                item.opening["role"] = self.maybe(role);
                item.opening["name"] = self.maybe("Ada");
            }
            "TOOL_CALL" => {
                item.opening["toolCallName"] = "search".into();
                let holds = |it: &&Item| it.opening["role"] == "assistant";
                if let Some(parent) = self.texts.iter().chain(&self.open).rfind(holds) {
                    item.opening["parentMessageId"] = parent.id();
                    item.opening["subagentRunId"] = parent.owner();
                } else {
                    let unannounced = self.id();
                    item.opening["parentMessageId"] = self.maybe(unannounced);
                }
            }
            _ => {}
        }
        item
    }

    fn start(&mut self, mut item: Item) {
        if item.family == "REASONING_MESSAGE" {
            item.opening["role"] = "reasoning".into();
        }
        let suffix = if item.family == "STEP" { "STARTED" } else { "START" };
        self.emit(format!("{}_{suffix}", item.family), item.opening.clone());
        self.open.push(item);
    }

    fn content(&mut self) {
        let Some(item) = self.rng.choice(&self.open).cloned() else { return };
        let suffix = match item.family {
            "STEP" | "REASONING" => return,
            "TOOL_CALL" => "ARGS",
            _ => "CONTENT",
        };
        let (delta, tag) = (self.text(), self.maybe(item.owner()));
        let fields = json!({ item.key(): item.id(), "delta": delta, "subagentRunId": tag });
        self.emit(format!("{}_{suffix}", item.family), fields);
    }

    fn close(&mut self, item: Item) {
        let (suffix, tag) = match item.family {
            "STEP" => ("FINISHED", item.owner()),
            _ => ("END", self.maybe(item.owner())),
        };
        let fields = json!({ item.key(): item.id(), "subagentRunId": tag });
        self.emit(format!("{}_{suffix}", item.family), fields);
        let encrypt =
            |subtype| json!({ "subtype": subtype, "entityId": item.id(), "encryptedValue": "e" });
        match item.family {
            "TEXT_MESSAGE" => self.texts.push(item),
            "REASONING_MESSAGE" => self.emit("REASONING_ENCRYPTED_VALUE", encrypt("message")),
            "TOOL_CALL" => {
                self.emit("REASONING_ENCRYPTED_VALUE", encrypt("tool-call"));
                self.unanswered.push(item);
            }
            _ => {}
        }
    }

    fn close_all(&mut self) {
        while let Some(item) = self.open.pop() {
            self.close(item);
        }
    }

    fn chunks(&mut self) {
        let family = self.rng.choice(["TEXT_MESSAGE", "TOOL_CALL", "REASONING_MESSAGE"]).unwrap();
        let (item, kind) = (self.item(family), format!("{family}_CHUNK"));
        self.emit(&kind, item.opening.clone());
        for _ in 0..self.rng.u8(..4) {
            if self.rng.u8(..4) == 0 {
                self.emit("RAW", json!({ "event": 1, "subagentRunId": item.owner() }));
            }
            let (id, delta) = (self.maybe(item.id()), self.text());
            let tag = if id.is_null() { item.owner() } else { self.maybe(item.owner()) };
            let fields =
                json!({ item.key(): id, "subagentRunId": tag, "delta": self.maybe(delta) });
            self.emit(&kind, fields);
        }
        self.unanswered.extend((family == "TOOL_CALL").then_some(item));
    }

    fn result(&mut self) {
        let call = self.unanswered.swap_remove(self.rng.usize(..self.unanswered.len()));
        let image =
            json!({ "type": "image", "source": { "type": "url", "value": "https://example.com" } });
        let content = if self.rng.bool() { self.text().into() } else { json!([image]) };
        let (id, owner) = (self.id(), call.owner());
        let fields = json!({ "messageId": id, "toolCallId": call.id(), "content": content, "subagentRunId": owner });
        self.emit("TOOL_CALL_RESULT", fields);
    }

    fn reset_state(&mut self) {
        self.emit("STATE_SNAPSHOT", json!({ "snapshot": { "list": [0, null], "a/b": {} } }));
    }

    /// Some of these patches fail, which is legal.
    fn patch_state(&mut self) {
        let ops = [
            json!({ "op": "add", "path": "/list/-", "value": self.text() }),
            json!({ "op": "add", "path": "/list/1", "value": { "n": 1.5 } }),
            json!({ "op": "remove", "path": "/list/0" }),
            json!({ "op": "replace", "path": "/a~1b", "value": { "k": null } }),
            json!({ "op": "copy", "from": "/list", "path": "/a~1b/copy" }),
            json!({ "op": "move", "from": "/a~1b/copy", "path": "/moved" }),
            json!({ "op": "test", "path": "/list/0", "value": 0 }),
        ];
        let delta: Vec<_> = (0..self.rng.u8(..4)).map(|_| self.rng.choice(&ops)).collect();
        self.emit("STATE_DELTA", json!({ "delta": delta }));
    }

    fn activity(&mut self) {
        let known = self.rng.choice(&self.activities).cloned().filter(|_| self.rng.u8(..3) > 0);
        let item = known.clone().unwrap_or_else(|| self.item("ACTIVITY"));
        let mut fields = json!({ "messageId": item.id(), "activityType": self.text() });
        if known.is_some() && self.rng.bool() {
            fields["patch"] = json!([{ "op": "add", "path": "/note", "value": self.text() }]);
            return self.emit("ACTIVITY_DELTA", fields);
        }
        (fields["content"], fields["replace"]) = (json!({ "n": self.ids }), self.maybe(false));
        self.emit("ACTIVITY_SNAPSHOT", fields);
        self.activities.push(item);
    }

    fn subagent(&mut self) {
        if self.rng.u8(..3) == 0
            && let Some(id) = self.subagents.pop()
        {
            self.close_all();
            self.texts.retain(|text| text.owner() != id);
            self.unanswered.retain(|call| call.owner() != id);
            return self
                .emit("SUBAGENT_ERROR", json!({ "subagentRunId": id, "message": "Failed." }));
        }
        let (id, parent) = (self.id(), self.subagents.last().cloned());
        let fields = json!({ "subagentRunId": id, "name": "scout", "parentSubagentRunId": parent });
        self.emit("SUBAGENT_STARTED", fields);
        self.subagents.push(id);
    }

    fn snapshot(&mut self) {
        self.close_all();
        let mut messages = vec![json!({ "id": self.id(), "role": "user", "content": "Go on." })];
        for text in std::mem::take(&mut self.texts) {
            let restated = json!({ "id": text.id(), "role": "assistant", "content": self.text() });
            messages.extend(self.rng.bool().then_some(restated));
        }
        let thought = json!({ "id": self.id(), "role": "reasoning", "content": "Hm." });
        messages.extend(self.rng.bool().then_some(thought));
        self.rng.shuffle(&mut messages);
        self.emit("MESSAGES_SNAPSHOT", json!({ "messages": messages }));
        self.unanswered.clear();
    }
}
