//! What a server is asked to say. It travels as the run input's `forwardedProps`.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use timing::text::{self, Rng};
use tokio::time::{Instant, Interval, interval_at};

static TOKENS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(5);
    (0..4096).map(|_| text::token(&mut rng)).collect()
});

#[derive(Clone, Copy, Default)]
pub struct Script {
    pub tokens: usize,
    /// Between tokens; 0 for a burst.
    pub pause_ms: u64,
    /// CJK text that is full of escapes, in place of English.
    pub awkward: bool,
    /// The size of a tool result that comes first; 0 for none.
    pub result_bytes: usize,
    /// Whether the run stays open after its tokens.
    pub hangs: bool,
    /// Gives each stream its own tokens and phase.
    pub stream: usize,
}

impl Script {
    pub fn input(self, run: usize) -> Value {
        let Self { tokens, pause_ms, awkward, result_bytes, hangs, stream } = self;
        json!({
            "threadId": format!("{stream:036}"),
            "runId": format!("{run:036}"),
            "messages": [{ "id": "m", "role": "user", "content": "Hello" }],
            "tools": [],
            "context": [],
            "forwardedProps": [tokens, pause_ms, awkward, result_bytes, hangs, stream],
        })
    }

    pub fn from_props(props: &Value) -> Self {
        let (tokens, pause_ms, awkward, result_bytes, hangs, stream) =
            serde_json::from_value(props.clone()).unwrap();
        Self { tokens, pause_ms, awkward, result_bytes, hangs, stream }
    }

    pub fn token(self, index: usize) -> String {
        let token = &TOKENS[(self.stream * 31 + index) % TOKENS.len()];
        if self.awkward { format!("潮汐\"\\\n\t{token}\u{1}表") } else { token.clone() }
    }

    pub fn result(self) -> Option<String> {
        let page = || text::source_code(&mut Rng::with_seed(5), 10_000);
        (self.result_bytes > 0).then(|| page().repeat(self.result_bytes / 10_000))
    }

    pub fn pace(self) -> Option<Interval> {
        let phase = Duration::from_millis((self.stream as u64).checked_rem(self.pause_ms)?);
        Some(interval_at(Instant::now() + phase, Duration::from_millis(self.pause_ms)))
    }
}
