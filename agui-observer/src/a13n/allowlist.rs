//! The fields of each framework event that a client may get, for a13n-harness 0.21 to 1.9.
//!
//! Any other field is omitted, and an event of any other kind keeps only its name and ids.

use super::filter::Rule::{
    self, Code, Data, Logged, Masked, Provider, ProviderFailure, ProviderResult, Scalar, Verbatim,
};

/// An object rule. A field without `: RULE` is a [`Scalar`].
macro_rules! fields {
    (@rule) => { &Scalar };
    (@rule $rule:expr) => { $rule };
    ($($name:ident $(: $rule:expr)?),* $(,)?) => {
        &Rule::Object(&[$((stringify!($name), fields!(@rule $($rule)?))),*])
    };
}

macro_rules! extension {
    ($($payload:tt)*) => { fields! { schema_version, kind, payload: fields! { type, $($payload)* } } };
}

macro_rules! capability {
    ($($own:tt)*) => { fields! { kind, capability_id, tool_call_id, tool_name, event_kind, $($own)* } };
}

/// The start or end of a part, or the execution of a call.
macro_rules! part_event {
    ($part:expr) => {
        fields! {
            index, part: $part, args_valid, previous_part_kind, next_part_kind, canonical_system,
            origin: ORIGIN, event_kind,
        }
    };
}

macro_rules! provider_result {
    ($content:expr) => {
        part_event!(fields! {
            tool_name, content: $content, tool_call_id, tool_kind, ui_visibility, metadata: EMPTY,
            timestamp, outcome, provider_name, provider_details: &ProviderResult, part_kind,
        })
    };
}

/// The capability namespaces of a13n, pydantic-ai and pydantic-ai-harness.
#[rustfmt::skip]
const FRAMEWORK_NAMESPACES: [&str; 16] = [
    "a13n", "pydantic_ai", "in_flight", "ask_user", "code_mode", "computer_use", "file_system",
    "planning", "report_context_usage", "require_verification", "shell", "spend_limits",
    "step_persistence", "sub_agents", "system_reminders", "warn_on_cache_busts",
];

const EMPTY: &Rule = fields! {};
const IDS: &Rule = fields! {
    event_kind, kind, type, part_kind, part_delta_kind, id, capability_id, tool_call_id, tool_call_ids,
    tool_name, tool_id, run_id, request_id, operation_id, invocation_id, execution_id, enqueue_id,
    input_id, item_id, task_id,
};
const ORIGIN: &Rule = fields! { run_id, run_step, attempt, execution_attempt };
const RETRY: &Rule = fields! { cause: &Code, attempt, max_retries };
const CALL: &Rule = fields! {
    tool_name, args: &Verbatim, tool_call_id, tool_kind, ui_visibility, id, provider_name,
    provider_details: &Provider, part_kind,
};
const SPEECH_TIMESTAMPS: &Rule = fields! { text, start_ms, duration_ms, granularity, speaker_id };
/// A call, or the model's call together with the one that it leads to.
const DEFERRED_CALL: &Rule = fields! {
    model_call: CALL, target_call: CALL, target_identity,
    tool_name, args: &Verbatim, tool_call_id, tool_kind, ui_visibility, id, provider_name,
    provider_details: &Provider, part_kind,
};
const USAGE_RECORD: &Rule = fields! {
    usage_status, outcome, response_state, model_name, provider_name, response_timestamp,
    first_chunk_at, request_ended_at,
    request_usage: fields! {
        input_tokens, cache_write_tokens, cache_read_tokens, output_tokens, input_audio_tokens,
        cache_audio_read_tokens, output_audio_tokens, audio_seconds, cost, details: &Verbatim,
    },
    pricing_revision, pricing_rule_id, cost_source, pricing_status, kind, record_id, run_id,
    response_ordinal, model_id, provider_response_id, call_id, model_run_id, agent_instance_id,
    parent_agent_instance_id, delegation_id, request_started_at, source, tool_id, tool_call_id, ordinal,
    usage: fields! {
        usage_id, provider, product, timestamp, measures: fields! { unit, quantity }, cost, currency,
    },
};

pub(super) const CALL_EVENT: &Rule = part_event!(CALL);
pub(super) const PROVIDER_RESULT: &Rule = provider_result!(&ProviderResult);
pub(super) const FAILED_PROVIDER_RESULT: &Rule = provider_result!(&ProviderFailure);
pub(super) const UNKNOWN_PART: &Rule = fields! { index, part: IDS, delta: IDS, event_kind };
pub(super) const DELTA: &Rule = fields! {
    index,
    delta: fields! {
        tool_name_delta, args_delta: &Verbatim, tool_call_id, provider_name,
        provider_details: &Provider, part_delta_kind, content_delta, signature_delta,
        citations_delta: &Provider, speaker, transcript_delta, transcript, timestamps: SPEECH_TIMESTAMPS,
    },
    origin: ORIGIN, event_kind,
};
/// The caller has replaced both `content` members.
pub(super) const FAILED_RESULT: &Rule = fields! {
    part: fields! {
        tool_name, content: &Data, tool_call_id, tool_kind, ui_visibility, metadata: EMPTY, timestamp,
        outcome, retry: RETRY, part_kind,
    },
    content, event_kind,
};
pub(super) const DEFERRED_REQUESTS: &Rule = fields! {
    requests: fields! { calls: DEFERRED_CALL, approvals: DEFERRED_CALL, metadata: &Data }, event_kind,
};
pub(super) const FAILURE: &Rule = fields! { code: &Code, message: &Masked, retry_hint: &Code };

/// The rule for the start or end of a part, other than text, thinking or a provider's result.
pub(super) fn for_part(part_kind: &str) -> &'static Rule {
    match part_kind {
        "tool-call" | "builtin-tool-call" => CALL_EVENT,
        "file" | "compaction" => part_event!(fields! {
            content: &Data, id, kind, provider_name, provider_details: &Provider, part_kind,
        }),
        "speech" => part_event!(fields! {
            speaker, transcript, audio: &Data, interrupted_at_ms, timestamps: SPEECH_TIMESTAMPS, id,
            provider_name, provider_details: &Provider, part_kind,
        }),
        _ => UNKNOWN_PART,
    }
}

/// The rule for a pydantic-ai event that has no AG-UI equivalent.
pub(super) fn for_event(event_kind: &str) -> &'static Rule {
    match event_kind {
        "final_result" => fields! { tool_name, tool_call_id, origin: ORIGIN, event_kind },
        // `response` repeats the arguments of every call in it.
        "model_response_rejected" => fields! {
            reason: fields! { content: &Logged, error: &Logged, retry: RETRY, outcome, kind, part_kind },
            run_step, attempt, event_kind,
        },
        "deferred_tool_calls_wait_start" | "deferred_tool_calls_wait_end" => {
            fields! { name, tool_call_ids, error: &Masked, event_kind }
        }
        "compaction_start" => {
            fields! { reason: &Code, messages_before, tokens_before, cancelled, event_kind }
        }
        "compaction_end" => fields! { tokens_before, summary_tokens, event_kind },
        "realtime_session_reconnect" => fields! { state_restored, event_kind },
        "realtime_session_error" | "realtime_input_transcription_error" => fields! {
            message: &Masked, type: &Code, code: &Code, recoverable, item_id, content_index, event_kind,
        },
        _ => IDS,
    }
}

pub(super) fn for_capability(kind: &str) -> &'static Rule {
    match kind {
        "a13n.filesystem.edit_applied" => capability! { alias, file_path, before, after },
        "a13n.shell.status" => capability! { process_id, phase, exit_code, callback },
        "a13n.context.restored" => capability! { source, operation_id },
        "a13n.context.handoff_summary" | "a13n.context.compaction_summary" => {
            capability! { operation_id, summary, files: &Data }
        }
        _ if FRAMEWORK_NAMESPACES.contains(&kind.split('.').next().unwrap_or_default()) => IDS,
        _ => &Data,
    }
}

pub(super) fn for_extension(kind: &str, payload_type: Option<&str>) -> &'static Rule {
    match (kind, payload_type.unwrap_or_default()) {
        (
            "lifecycle",
            "model_request_started" | "model_request_completed" | "model_request_transport",
        ) => {
            extension! { request_id, request_index, message_count, transport }
        }
        ("lifecycle", "model_request_failed") => {
            extension! { request_id, request_index, error_code: &Code, status_code, detail: &Logged }
        }
        ("lifecycle", "steering_input_enqueued") => {
            extension! { enqueue_id, source, references, handoff_requested }
        }
        ("usage", "usage_report") => extension! {
            report_id, usage_id, usage_sequence, reason, trigger_record_id, chunk_index, chunk_count,
            records: USAGE_RECORD,
        },
        ("delegation", "inline_delegation") => extension! {
            invocation_id, action, child_instance_id, subagent, status, parent_run_id,
            parent_agent_instance_id, parent_tool_call_id, child_run_id,
        },
        ("invocation", "") => extension! { phase, tool_id, tool_name, invocation_id, attempt },
        // The tool defines `value`.
        ("tool", "tool_extra") => {
            extension! { tool_call_id, tool_name, tool_id, name, value: &Data }
        }
        ("tool", "tool_review_result") => extension! {
            tool_id, tool_call_id, status, result: fields! { assessment: fields! { risk } },
            error_code: &Code, decision,
        },
        // `message` is free text from an MCP server.
        ("tool_progress", "") => extension! { tool_call_id, progress, total },
        ("recovery", "model_retry_scheduled") => {
            extension! { attempt, max_attempts, delay_seconds, reason: &Code }
        }
        ("recovery", "context_recovery") => extension! { before_chars, after_chars, outcome },
        ("context", "environment_changed") => {
            extension! { sequence, kind, status, name, previous_default, current_default }
        }
        ("context", "context_snapshot") => {
            extension! { request_index, request_tokens, trigger_tokens }
        }
        (
            "context",
            "handoff_started"
            | "handoff_prepared"
            | "handoff_completed"
            | "handoff_failed"
            | "compaction_started"
            | "compaction_completed"
            | "compaction_failed",
        ) => extension! {
            operation_id, summary_size, files_count, failed_phase: &Code, error_code: &Code, retryable,
        },
        ("context", "skills_catalog_resolved") => extension! { skill_count, skills, truncated },
        ("context", "skill_accessed") => extension! { skill_name, source_id, tool_id },
        ("state", "task_changed") => extension! {
            operation_id, task_state_version, reason,
            task: fields! { id, version, subject, active_form, status, owner, blocks, blocked_by },
        },
        (
            "diagnostic",
            "codeact_execution_started"
            | "codeact_execution_completed"
            | "codeact_tool_call_started"
            | "codeact_tool_call_completed",
        ) => extension! {
            execution_id, outer_tool_call_id, kind, nested_tool_call_id, ordinal, canonical_tool_name,
            sandbox_tool_name, outcome, status, duration_ms, call_count, value_bytes, cumulative_bytes,
            side_effect_uncertain,
        },
        _ => fields! { schema_version, kind, payload: IDS },
    }
}
