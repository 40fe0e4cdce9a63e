//! A run's result.

use std::collections::{HashMap, HashSet};

use wire_core::{Json, JsonObject, PublicError, WireValue};

use super::content::without_media;
use super::filter::apply_rule;
use super::parts::Part;
use super::tools::declared_name;
use super::{Head, Translation, allowlist, read};
use crate::model::{Interrupt, TokenUsage};
use crate::observer::error::Result;
use crate::observer::processor::{TOOL_NAME_KEY, conceal};
use crate::observer::state::Id;
use crate::observer::step::APPROVAL;
use crate::observer::table::ROOT;
use crate::tree::{ALREADY_CHECKED, Node, member};
use crate::{Ending, Item, ObserveError, Outcome};

#[derive(WireValue)]
#[wire(decode)]
struct RunResult<'a> {
    status: Status,
    output: Option<Json<'a>>,
    usage: Option<Usage<'a>>,
    failure: Option<Json<'a>>,
    deferred: Option<Deferred<'a>>,
    #[wire(default)]
    output_omitted: bool,
}

#[derive(WireValue)]
#[wire(decode)]
struct Failure {
    code: Option<String>,
}

#[derive(Clone, Copy, WireValue)]
#[wire(decode)]
enum Status {
    Completed,
    Suspended,
    Failed,
    Cancelled,
}

#[derive(WireValue)]
#[wire(decode)]
pub(super) struct Usage<'a> {
    #[wire(default)]
    input_tokens: u64,
    #[wire(default)]
    output_tokens: u64,
    #[wire(default)]
    cache_read_tokens: u64,
    #[wire(default)]
    cache_write_tokens: u64,
    #[wire(default)]
    details: Json<'a>,
}

#[derive(WireValue)]
#[wire(decode)]
struct Deferred<'a> {
    #[wire(default)]
    approvals: Vec<DeferredCall<'a>>,
    #[wire(default)]
    calls: Vec<DeferredCall<'a>>,
    #[wire(default)]
    metadata: Json<'a>,
}

/// The call that the model made, and the one that it led to. They differ if a tool is a proxy.
#[derive(WireValue)]
#[wire(decode)]
struct DeferredCall<'a> {
    model_call: Part<'a>,
    target_call: Part<'a>,
}

#[derive(WireValue)]
#[wire(omit_if_none)]
struct RawEvent<'a> {
    #[wire(flatten)]
    head: &'a Head<'a>,
    status: Status,
    result_omitted: Option<bool>,
    failure: Option<Json<'a>>,
}

impl Usage<'_> {
    pub fn known(&self) -> Option<TokenUsage> {
        let known = |count| Some(count).filter(|&count| count > 0);
        let counts = [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ];
        let reasoning = member(self.details.as_str(), "reasoning_tokens");
        (counts != [0; 4]).then(|| TokenUsage {
            input_tokens: Some(self.input_tokens),
            output_tokens: Some(self.output_tokens),
            reasoning_tokens: reasoning.and_then(|count| count.parse().ok()),
            cached_input_tokens: known(self.cache_read_tokens),
            cache_write_input_tokens: known(self.cache_write_tokens),
            ..TokenUsage::default()
        })
    }
}

fn missing(key: &str) -> ObserveError {
    ObserveError::unreadable(format_args!("a result with this `status` needs `{key}`"))
}

impl Translation<'_, '_> {
    pub(super) fn result(&mut self) -> Result {
        let result: RunResult<'_> = read(self.body, "result")?;
        let (scope, total) = (self.plan.scope(), result.usage.as_ref().and_then(Usage::known));
        if scope == ROOT || total.is_some() {
            self.plan.push(Item::TotalUsage(total))?;
        }
        if self.plan.has_ended() {
            return self.plan.push(Item::finished());
        }
        let deferred = result.deferred.iter().flat_map(|it| it.approvals.iter().chain(&it.calls));
        let mut awaited = HashSet::new();
        for DeferredCall { model_call: part, .. } in deferred {
            let call = part.call()?;
            self.settle_call(call.id, call.name, part.args.as_ref())?;
            awaited
                .extend(self.plan.state.latest_call(scope, call.id).map(|(_, it)| it.id.clone()));
        }
        self.finish_calls()?;
        if matches!(result.status, Status::Completed | Status::Suspended) {
            self.abandon_earlier_calls(&awaited)?;
        }
        // A child's outcome is its parent's to report.
        if scope != ROOT {
            return self.plan.push(Item::finished());
        }

        let mut raw = RawEvent {
            head: self.head,
            status: result.status,
            result_omitted: None,
            failure: None,
        };
        let error: PublicError;
        let outcome = match result.status {
            Status::Completed => {
                raw.result_omitted = result.output_omitted.then_some(true);
                Outcome::Success
            }
            Status::Suspended => {
                let deferred = result.deferred.as_ref().ok_or_else(|| missing("deferred"))?;
                Outcome::Interrupted(self.interrupts(deferred)?)
            }
            Status::Failed => {
                let failure = result.failure.as_ref().ok_or_else(|| missing("failure"))?;
                let failure = apply_rule(self.plan, failure, allowlist::FAILURE)?;
                let Failure { code } = read(&failure, "result.failure")?;
                error = code.map_or(PublicError::MASKED, |code| {
                    PublicError::new(code, PublicError::MASKED.message)
                });
                raw.failure = Some(failure);
                Outcome::Failed(&error)
            }
            Status::Cancelled => Outcome::Cancelled,
        };
        let raw_event = Some(self.plan.json(&raw)?);
        let result = result.output.as_ref().map(without_media).transpose()?;
        self.plan.push(Item::End(Ending { outcome, result, raw_event, stop_reason: None }))
    }

    /// When a response breaks off, the harness asks again and never runs that response's calls.
    pub(super) fn abandon_earlier_calls(&mut self, awaited: &HashSet<Id>) -> Result {
        let last = self.response();
        self.plan.abandon_calls(|call| call.response < last && !awaited.contains(&call.id))
    }

    /// The harness never runs the calls of a rejected response, and its next attempt can have the
    /// same request index.
    pub(super) fn abandon_response(&mut self) -> Result {
        self.finish_calls()?;
        let response = self.response();
        self.plan.abandon_calls(|call| call.response == response)
    }

    fn interrupts(&mut self, deferred: &Deferred<'_>) -> Result<Vec<Interrupt>> {
        let all_metadata = Node::parse(deferred.metadata.as_str(), ALREADY_CHECKED)?;
        let all_metadata: HashMap<_, _> =
            all_metadata.members().iter().map(|(id, metadata)| (&**id, metadata)).collect();
        let approvals = deferred.approvals.iter().map(|call| (APPROVAL, call));
        let external = deferred.calls.iter().map(|call| ("external", call));
        let (mut interrupts, mut client_calls) = (Vec::new(), Vec::new());
        for (reason, DeferredCall { model_call, target_call }) in approvals.chain(external) {
            let target = target_call.call()?;
            let metadata = all_metadata.get(target.id).copied().unwrap_or(&Node::NULL);
            let name = declared_name(metadata).filter(|_| reason != APPROVAL).or(target.name);
            if let Some(name) = name.filter(|name| self.plan.state.is_frontend_tool(name)) {
                client_calls.extend((reason != APPROVAL).then_some((target.id, name, target_call)));
            }
            let mut interrupt = Interrupt {
                id: target.id.to_owned(),
                reason: reason.to_owned(),
                tool_call_id: Some(model_call.call()?.id.to_owned()),
                metadata: Some(JsonObject::from_iter([
                    (TOOL_NAME_KEY, name.into()),
                    ("args", target_call.args.clone().unwrap_or_default()),
                    ("tool_metadata", metadata.to_json()?),
                ])),
                ..Interrupt::default()
            };
            if model_call.is_private() || target_call.is_private() {
                conceal(&mut interrupt);
            }
            interrupts.push(interrupt);
        }

        // The run will end in success, with no interrupt to carry a call that the client has not
        // seen, such as one that the model made through a proxy.
        if client_calls.len() == interrupts.len() {
            for (id, name, call) in client_calls {
                let known = self.plan.state.latest_call(ROOT, id);
                if known.is_none_or(|(_, call)| call.is_expected()) {
                    self.send_call(id, Some(name), call.args.as_ref())?;
                }
            }
        }
        Ok(interrupts)
    }
}
