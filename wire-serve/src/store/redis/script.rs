//! Calls of the Lua scripts in this directory. Every script is idempotent, so a call whose reply
//! was lost can be sent again.

use std::time::Duration;

use redis::{Cmd, Script, ToRedisArgs};

use super::topology::SLOT_COUNT;
use crate::SessionId;

/// The script in a file of this directory.
macro_rules! script {
    ($file:literal) => {{
        static SCRIPT: std::sync::LazyLock<redis::Script> = std::sync::LazyLock::new(|| {
            redis::Script::new(concat!(include_str!("prelude.lua"), include_str!($file)))
        });
        &*SCRIPT
    }};
}
pub(super) use script;

pub(super) struct Call {
    pub script: &'static Script,
    pub command: Cmd,
    pub slot: u16,
    /// The digest of the subject for whom the call stores data.
    pub subject: Option<SessionId>,
    /// The size of the events among the arguments.
    pub payload_bytes: usize,
    /// Whether the call must wait for the end of a node's grace period.
    pub starts_run: bool,
    /// Whether an attempt got no reply, so that Redis may have run it or may yet run it.
    pub is_unconfirmed: bool,
}

impl Call {
    /// All `keys` must hash to `slot`.
    pub fn new(script: &'static Script, keys: &[String], slot: u16) -> Self {
        // Enough for a run's keys and a token.
        let mut command = Cmd::with_capacity(16, 640);
        command.arg("EVALSHA").arg(script.get_hash()).arg(keys.len()).arg(keys);
        let (starts_run, is_unconfirmed) = (false, false);
        Self { script, command, slot, subject: None, payload_bytes: 0, starts_run, is_unconfirmed }
    }

    pub fn with_args(mut self, args: impl ToRedisArgs) -> Self {
        self.command.arg(args);
        self
    }
}

/// A run's keys: its session's lease, its record and its log.
pub(super) struct Keys {
    names: [String; 3],
    pub slot: u16,
}

impl Keys {
    /// The first braces select the cluster slot. The client's text comes last, so it can neither
    /// move a key to another slot nor name another key.
    pub fn new(session: &str, run_id: &str) -> Self {
        let suffixes = ["lease".to_owned(), format!("run:{run_id}"), format!("log:{run_id}")];
        let names = suffixes.map(|suffix| format!("wire:{{{session}}}:{suffix}"));
        Self { names, slot: compute_slot(session) }
    }

    pub fn from_log_key(key: &str) -> Option<Self> {
        let (session, rest) = key.strip_prefix("wire:{")?.split_once('}')?;
        Some(Self::new(session, rest.strip_prefix(":log:")?))
    }

    pub fn build_call(&self, script: &'static Script) -> Call {
        Call::new(script, &self.names, self.slot)
    }

    /// Also passes the key that marks the `begin.lua` call of `owner` as aborted.
    pub fn build_begin_call(&self, script: &'static Script, owner: &str) -> Call {
        let aborted = format!("{}:aborted:{owner}", self.names[0]);
        Call::new(script, &[&self.names[..], &[aborted]].concat(), self.slot)
    }
}

pub(super) fn compute_slot(hash_tag: &str) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(hash_tag.as_bytes()) % SLOT_COUNT
}

pub(super) fn to_millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
