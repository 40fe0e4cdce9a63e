//! What an authenticated caller can do, whatever the transport: start, rejoin and cancel a run.

use std::sync::Arc;

use agui_observer::model::RunAgentInput;
use axum::extract::OriginalUri;
use axum::http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::edge::Shared;
use crate::feed::Feed;
use crate::input::{Input, MAX_ID_BYTES};
use crate::refusal::Refusal;
use crate::store::{Protocol, RunKey};
use crate::{Turn, bearer_token, turn};

const PATH_SEGMENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A run as its client names it.
#[derive(Clone)]
pub(crate) struct RunName {
    pub thread_id: String,
    pub run_id: String,
}

pub(crate) fn reject_credentials(request: &Parts) -> Refusal {
    Refusal::Unauthorized { has_bearer_token: bearer_token(request).is_some() }
}

pub(crate) struct Caller<'a> {
    edge: &'a Arc<Shared>,
    request: &'a Parts,
    pub subject: String,
}

impl<'a> Caller<'a> {
    pub async fn authenticate(edge: &'a Arc<Shared>, request: &'a Parts) -> Result<Self, Refusal> {
        let subject = edge.authenticator.subject(request).await;
        let subject = subject.filter(|subject| !subject.is_empty());
        let subject = subject.ok_or_else(|| reject_credentials(request))?;
        Ok(Self { edge, request, subject })
    }

    pub async fn start(&self, protocol: Protocol, input: Input) -> Result<Feed, Refusal> {
        let permit = self.edge.admission.admit_stream(&self.subject, &self.edge.limits)?;
        let rejoin = self.rejoin_path(&input.value);
        let turn = Turn::new(&self.edge.issuer, &self.subject, input.value);
        match turn::start(self.edge, protocol, turn, input.reservation).await {
            Ok(reader) => Ok(Feed::new(self.edge.clone(), reader, protocol, 0, permit)),
            Err(Refusal::DuplicateRun { .. }) => Err(Refusal::DuplicateRun { rejoin }),
            Err(refusal) => Err(refusal),
        }
    }

    /// `None` if the run has ended and the caller has all of it.
    pub async fn rejoin(&self, run: &RunName, after: u64) -> Result<Option<Feed>, Refusal> {
        let edge = self.edge;
        let permit = edge.admission.connection(&self.subject, &edge.limits)?;
        let followed = edge.store.follow(&self.key(run)?, after).await;
        let (protocol, reader) = followed.map_err(|error| edge.refusal(error))?;
        Ok(reader.map(|reader| Feed::new(edge.clone(), reader, protocol, after, permit)))
    }

    pub async fn cancel(&self, run: &RunName) -> Result<(), Refusal> {
        self.edge.store.cancel(&self.key(run)?).await.map_err(|error| self.edge.refusal(error))
    }

    /// The key holds the caller's session, so another subject's run simply is not there.
    fn key(&self, run: &RunName) -> Result<RunKey, Refusal> {
        if !(1..=MAX_ID_BYTES).contains(&run.run_id.len()) {
            return Err(Refusal::UnknownRun);
        }
        let session = self.edge.issuer.issue(&self.subject, &run.thread_id);
        Ok(RunKey { subject: self.subject.clone(), session, run_id: run.run_id.clone() })
    }

    fn rejoin_path(&self, input: &RunAgentInput) -> String {
        let uri = self.request.extensions.get::<OriginalUri>().map_or(&self.request.uri, |uri| uri);
        let (prefix, _route) = uri.path().rsplit_once('/').unwrap_or_default();
        let [thread, run] =
            [&input.thread_id, &input.run_id].map(|id| utf8_percent_encode(id, PATH_SEGMENT));
        format!("{prefix}/threads/{thread}/runs/{run}")
    }
}
