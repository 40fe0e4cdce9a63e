//! Counts turns, connections and streams against the limits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::refusal::Refusal;
use crate::{Identity, Limits, SessionId};

#[derive(Clone, Default)]
pub(crate) struct Admission(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    /// The turns that hold or await each session. A session counts once against the limits, so
    /// that Stop then Send works at a limit too.
    sessions: HashMap<SessionId, usize>,
    subjects: HashMap<Arc<str>, Held>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Held {
    sessions: usize,
    connections: usize,
    streams: usize,
}

/// Counts one turn, connection or stream, until it is dropped.
pub(crate) struct Permit {
    admission: Admission,
    subject: Arc<str>,
    kind: Kind,
}

enum Kind {
    Turn(SessionId),
    Connection,
    Stream,
}

impl Admission {
    pub fn turn(&self, identity: &Identity, limits: &Limits) -> Result<Permit, Refusal> {
        let subject = Arc::from(identity.subject());
        let mut counts = self.counts();
        let turns = counts.sessions.get(&identity.session).copied().unwrap_or(0);
        if turns == 0 {
            if counts.held(&subject).sessions >= limits.turns_per_subject {
                return Err(Refusal::TooManyTurns(limits.turns_per_subject));
            }
            if counts.sessions.len() >= limits.turns {
                return Err(Refusal::Overloaded(limits.turns));
            }
            counts.change(&subject, |held| held.sessions += 1);
        } else if turns > MAX_WAITING {
            return Err(Refusal::SessionBusy);
        }
        counts.sessions.insert(identity.session, turns + 1);
        Ok(Permit { admission: self.clone(), subject, kind: Kind::Turn(identity.session) })
    }

    pub fn connection(&self, subject: &str, limits: &Limits) -> Result<Permit, Refusal> {
        let subject = Arc::from(subject);
        let mut counts = self.counts();
        if counts.held(&subject).connections >= limits.connections_per_subject {
            return Err(Refusal::TooManyConnections(limits.connections_per_subject));
        }
        counts.change(&subject, |held| held.connections += 1);
        Ok(Permit { admission: self.clone(), subject, kind: Kind::Connection })
    }

    /// For the stream of the request that starts a turn. Unread, it outlives the turn and keeps up
    /// to `queue_bytes` of events allocated.
    pub fn admit_stream(&self, subject: &str, limits: &Limits) -> Result<Permit, Refusal> {
        let limit = limits.turns_per_subject.saturating_add(limits.connections_per_subject);
        let (subject, mut counts) = (Arc::from(subject), self.counts());
        if counts.held(&subject).streams >= limit {
            return Err(Refusal::TooManyStreams(limit));
        }
        counts.change(&subject, |held| held.streams += 1);
        Ok(Permit { admission: self.clone(), subject, kind: Kind::Stream })
    }

    pub fn active_turns(&self) -> usize {
        self.counts().sessions.len()
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each turn that awaits a session holds its input, so the queue is short.
const MAX_WAITING: usize = 8;

impl Counts {
    fn held(&self, subject: &Arc<str>) -> Held {
        self.subjects.get(subject).copied().unwrap_or_default()
    }

    fn change(&mut self, subject: &Arc<str>, change: impl FnOnce(&mut Held)) {
        let held = self.subjects.entry(subject.clone()).or_default();
        change(held);
        if *held == Held::default() {
            self.subjects.remove(subject);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut counts = self.admission.counts();
        let session = match self.kind {
            Kind::Turn(session) => session,
            Kind::Connection => return counts.change(&self.subject, |held| held.connections -= 1),
            Kind::Stream => return counts.change(&self.subject, |held| held.streams -= 1),
        };
        match counts.sessions.get_mut(&session) {
            Some(turns @ 2..) => *turns -= 1,
            _ => {
                counts.sessions.remove(&session);
                counts.change(&self.subject, |held| held.sessions -= 1);
            }
        }
    }
}
