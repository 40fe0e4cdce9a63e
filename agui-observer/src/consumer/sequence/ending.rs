//! What a run's ending claims: its outcome, its pending calls and its usage.

use foldhash::{HashSet, HashSetExt};
use wire_core::Json;

use super::history::Pending;
use crate::consumer::fault::Quoted;
use crate::consumer::sink::Out;
use crate::consumer::{Level, Outcome, Rule};
use crate::model::{Interrupt, RunFinished, RunOutcome, TokenUsage};
use crate::observer::step::APPROVAL;

pub(super) struct Calls<'a> {
    pub pending: Vec<Pending<'a>>,
    pub frontend_tools: Option<&'a HashSet<String>>,
    /// No reported fault may have hidden a call or a result.
    pub all_seen: bool,
}

pub(super) fn judge(event: &RunFinished<'_>, calls: &Calls<'_>, out: &mut Out<'_>) -> Outcome {
    check_usage(event.usage.as_deref(), out);
    let derived = || calls.pending.iter().map(|call| call.id.to_owned()).collect();
    let listed = match &event.outcome {
        None => None,
        Some(RunOutcome::Success { pending_tool_call_ids }) => pending_tool_call_ids.as_ref(),
        Some(RunOutcome::Interrupt { interrupts }) => {
            check_interrupts(interrupts, calls, out);
            let interrupts = interrupts.clone();
            return Outcome::Interrupt { interrupts, pending_tool_call_ids: derived() };
        }
        Some(RunOutcome::Cancelled) => {
            if event.result.is_some() {
                out.advise(Rule::Life12.warning("a cancelled run has a `result`").path("result"));
            }
            return Outcome::Cancelled;
        }
    };
    if calls.all_seen {
        match listed {
            Some(listed) => check_list(listed, &calls.pending, out),
            None => check_unlisted(&calls.pending, out),
        }
        check_advertised(calls, out);
    }
    Outcome::Success {
        result: event.result.clone().map(Json::into_owned),
        pending_tool_call_ids: listed
            .filter(|ids| !ids.is_empty())
            .cloned()
            .unwrap_or_else(derived),
    }
}

fn check_list(listed: &[String], pending: &[Pending<'_>], out: &mut Out<'_>) {
    let ids = || pending.iter().map(|call| call.id);
    if listed.iter().eq(ids()) {
        return;
    }
    let named: HashSet<&str> = listed.iter().map(String::as_str).collect();
    let unanswered: HashSet<&str> = ids().collect();
    let fault = if let Some(call) = pending.iter().find(|call| !named.contains(call.id)) {
        let message = format!("`pendingToolCallIds` omits unanswered call {}", Quoted(call.id));
        Rule::Tool10.error(message).opened(call.started)
    } else if let Some(id) = listed.iter().find(|id| !unanswered.contains(id.as_str())) {
        Rule::Tool10.error(format!("{} is no unanswered call of this run", Quoted(id)))
    } else {
        Rule::Tool10.error("`pendingToolCallIds` does not list each call once, in call order")
    };
    out.fault(fault.path("outcome.pendingToolCallIds"));
}

fn check_unlisted(pending: &[Pending<'_>], out: &mut Out<'_>) {
    if let Some(call) = pending.iter().find(|call| !call.has_tool_message) {
        let message = format!("tool call {} has no result and is not listed", Quoted(call.id));
        let hint = "send TOOL_CALL_RESULT, or list it in `outcome.pendingToolCallIds`";
        out.advise(Rule::Tool9.warning(message).opened(call.started).hint(hint));
    }
}

fn check_advertised(calls: &Calls<'_>, out: &mut Out<'_>) {
    let Some(tools) = calls.frontend_tools else { return };
    for call in &calls.pending {
        if !call.has_tool_message && !tools.contains(call.tool) {
            let message = format!("tool {} is left to a client that lacks it", Quoted(call.tool));
            let hint = "answer the agent's own tools with TOOL_CALL_RESULT";
            out.advise(Rule::Tool13.warning(message).opened(call.started).hint(hint));
        }
    }
}

fn check_interrupts(interrupts: &[Interrupt], calls: &Calls<'_>, out: &mut Out<'_>) {
    let mut ids = HashSet::new();
    for (index, Interrupt { id, .. }) in interrupts.iter().enumerate() {
        if !ids.insert(id) {
            let fault = Rule::Int2.error(format!("two interrupts have the id {}", Quoted(id)));
            out.fault(fault.path(format!("outcome.interrupts[{index}].id")));
        }
    }
    let Some(tools) = calls.frontend_tools else { return };
    let frontend: HashSet<&str> =
        calls.pending.iter().filter(|call| tools.contains(call.tool)).map(|call| call.id).collect();
    let is_frontend = |id: &str| frontend.contains(id);
    if interrupts.iter().all(|asks| asks.tool_call_id.as_deref().is_some_and(is_frontend)) {
        // The producer may need consent before the client runs the tool, and INT-1 then binds it.
        let asks = interrupts.iter().any(|interrupt| interrupt.reason == APPROVAL);
        let level = if asks { Level::Warning } else { Level::Error };
        let message = "the run is interrupted only for calls to frontend tools";
        let fault = Rule::Tool8.broken(level, message);
        out.fault(fault.path("outcome").hint("end in success, with `pendingToolCallIds`"));
    }
}

pub(super) fn check_usage(usage: Option<&[TokenUsage]>, out: &mut Out<'_>) {
    let mut models = HashSet::new();
    for (index, entry) in usage.unwrap_or_default().iter().enumerate() {
        let mut report = |rule: Rule, field: &str, message: String| {
            out.fault(rule.error(message).path(format!("usage[{index}].{field}")));
        };
        let sum = |a: Option<u64>, b: Option<u64>| a.unwrap_or(0).saturating_add(b.unwrap_or(0));
        let (input, output) = (entry.input_tokens, entry.output_tokens);

        let both = sum(input, output);
        let complete = input.is_some() && output.is_some();
        if let Some(total) = entry.total_tokens.filter(|&n| n < both || (complete && n > both)) {
            let message = format!("`totalTokens` is {total}, but input and output make {both}");
            report(Rule::Life16, "totalTokens", message);
        }
        let cached = sum(entry.cached_input_tokens, entry.cache_write_input_tokens);
        let reasoning = entry.reasoning_tokens.unwrap_or(0);
        let parts = [
            ("inputTokens", input, cached, "cache"),
            ("outputTokens", output, reasoning, "reasoning"),
        ];
        for (field, whole, part, kind) in parts {
            if let Some(whole) = whole.filter(|&whole| whole < part) {
                let message =
                    format!("`{field}` is {whole}, but must include {part} {kind} tokens");
                report(Rule::Life15, field, message);
            }
        }
        if let Some(model) = &entry.model
            && !models.insert((&entry.provider, model))
        {
            report(Rule::Life15, "model", format!("model {} has two entries", Quoted(model)));
        }
    }
}
