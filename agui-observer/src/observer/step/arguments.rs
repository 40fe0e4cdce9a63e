//! Tracks whether a call's arguments are a complete JSON object or array, without storing them.
//!
//! The specification appends to a reopened call's arguments, but `@ag-ui/client` replaces them. So
//! a call with incomplete arguments stays open, and a call that has arguments is never reopened.

use wire_core::WireValue;

use crate::observer::state::{Call, State};
use crate::observer::table::{Key, Scope};

/// The state of a scan over a call's arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(decode)]
pub(crate) struct ArgumentScan {
    position: Position,
    /// The number of open objects and arrays.
    depth: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(decode)]
enum Position {
    #[default]
    BeforeValue,
    InContainer,
    InString,
    AfterBackslash,
    AfterValue,
    /// The text is no single object or array, so its end cannot be detected.
    NotJson,
}

/// The scan of the call that took the last delta. It is newer than the copy in the call's row,
/// because updating a row allocates.
#[derive(Clone, Copy, Debug, WireValue)]
#[wire(decode)]
pub(crate) struct ActiveScan {
    scope: Scope,
    call_number: u64,
    scan: ArgumentScan,
}

impl ArgumentScan {
    pub(super) fn is_empty(self) -> bool {
        self.position == Position::BeforeValue
    }

    pub(super) fn is_complete(self) -> bool {
        self.position == Position::AfterValue
    }

    fn advance(&mut self, delta: &str) {
        use Position::{AfterBackslash, AfterValue, BeforeValue, InContainer, InString, NotJson};
        let mut bytes = delta.bytes();
        while let Some(byte) = match self.position {
            InString => bytes.find(|byte| matches!(byte, b'"' | b'\\')),
            NotJson => None,
            _ => bytes.next(),
        } {
            self.position = match (self.position, byte) {
                (InString, b'"') => InContainer,
                (InString, _) => AfterBackslash,
                (AfterBackslash, _) | (InContainer, b'"') => InString,
                (BeforeValue | InContainer, b'{' | b'[') => {
                    self.depth = self.depth.saturating_add(1);
                    InContainer
                }
                (InContainer, b'}' | b']') => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.depth == 0 { AfterValue } else { InContainer }
                }
                (InContainer, _) | (_, b' ' | b'\t' | b'\n' | b'\r') => continue,
                _ => NotJson,
            };
        }
    }
}

impl State {
    /// The scan of `call`, whose number is `call_number`.
    pub(super) fn get_scan(&self, call_number: u64, call: &Call) -> ArgumentScan {
        let active = self.progress.planned.active_scan.filter(|it| it.call_number == call_number);
        active.map_or(call.argument_scan, |active| active.scan)
    }

    /// Whether the call has arguments that may continue.
    pub(super) fn has_incomplete_arguments(&self, call_number: u64, call: &Call) -> bool {
        let scan = self.get_scan(call_number, call);
        !scan.is_empty() && !scan.is_complete()
    }

    /// Stores `scan`, advanced over `delta`, as the scan of the call with `call_number`.
    pub(super) fn advance_scan(
        &mut self,
        (scope, call_number): (Scope, u64),
        mut scan: ArgumentScan,
        delta: &str,
    ) {
        scan.advance(delta);
        let active = ActiveScan { scope, call_number, scan };
        if let Some(previous) = self.progress.planned.active_scan.replace(active)
            && previous.call_number != call_number
            && let key = Key::number(previous.scope, previous.call_number)
            && self.calls.get(key).is_some_and(|call| call.argument_scan != previous.scan)
        {
            self.calls.update(key, |call| call.argument_scan = previous.scan);
        }
    }
}
