"""Turns the output of a13n's own observer into what Wire's should be.

Each function is one row of the table in docs/a13n.md, which gives the reason.
"""

import base64
import re
from collections.abc import Callable
from typing import Any

type Json = dict[str, Any]
type Difference = Callable[[list[Json], list[Json]], None]

DIFFERENCES: dict[str, Difference] = {}
MASKED = "The tool call failed."


def difference(function: Difference) -> Difference:
    DIFFERENCES[function.__name__.replace("_", "-")] = function
    return function


def inner(event: Json) -> Json:
    """The source event in a CUSTOM event."""
    value: Json = event["value"].get("event", {}) if event["type"] == "CUSTOM" else {}
    return value


def beside(event: Json, type: str, **fields: Any) -> Json:
    """A new event with the time and owner of `event`."""
    same: Json = {key: event[key] for key in ("timestamp", "subagentRunId") if key in event}
    return {"type": type, **same, **fields}


@difference
def failed_tool(events: list[Json], source: list[Json]) -> None:
    for at, event in reversed(list(enumerate(events))):
        if inner(event).get("event_kind", "").endswith("_tool_result"):
            part = inner(event)["part"]
            part["content"] = MASKED
            part["metadata"] = part["metadata"] and {}
            call = part["tool_call_id"]
            result = beside(event, "TOOL_CALL_RESULT", messageId=f"{call}:result", toolCallId=call)
            result.update(content=MASKED, role="tool", metadata={"wire.failed": True})
            events.insert(at + 1, result)


@difference
def provider_detail(events: list[Json], source: list[Json]) -> None:
    for payload in (inner(event).get("payload", {}) for event in events):
        if payload.get("type") == "model_request_failed" and payload["detail"] is not None:
            del payload["detail"]


@difference
def failure_message(events: list[Json], source: list[Json]) -> None:
    if failure := events[-1].get("rawEvent", {}).get("failure"):
        events[-1]["message"] = failure["message"] = "The agent turn failed."
        del failure["details"]


@difference
def unknown_event(events: list[Json], source: list[Json]) -> None:
    for event in map(inner, events):
        if event.get("kind") == "diagnostic":
            event["payload"] = {}


@difference
def file_bytes(events: list[Json], source: list[Json]) -> None:
    for part in (inner(event).get("part", {}) for event in events):
        if part.get("part_kind") == "file":
            size = len(base64.urlsafe_b64decode(part["content"]["data"]))
            kept = {key: part["content"][key] for key in ("kind", "media_type")}
            part["content"] = {**kept, "size_bytes": size, "payload_omitted": True}


@difference
def child_usage(events: list[Json], source: list[Json]) -> None:
    records = {
        record["record_id"]: record["request_usage"]
        for line in source
        if line["run_id"] != source[0]["run_id"]
        for record in line.get("event", {}).get("payload", {}).get("records", [])
    }
    for used in records.values():
        [usage] = events[-1]["usage"]
        usage["inputTokens"] += used["input_tokens"]
        usage["outputTokens"] += used["output_tokens"]
        usage["totalTokens"] += used["input_tokens"] + used["output_tokens"]
        usage["cachedInputTokens"] += used["cache_read_tokens"]
        usage["cacheWriteInputTokens"] += used["cache_write_tokens"]
        if reasoning := used["details"].get("reasoning_tokens"):
            usage["reasoningTokens"] = usage.get("reasoningTokens", 0) + reasoning


@difference
def zero_counts(events: list[Json], source: list[Json]) -> None:
    for usage in events[-1].get("usage", []):
        for key in ("cachedInputTokens", "cacheWriteInputTokens"):
            if usage[key] == 0:
                del usage[key]


@difference
def replaced_part(events: list[Json], source: list[Json]) -> None:
    open_at: dict[tuple[str, ...], str] = {}
    for event in list(events):
        place = re.fullmatch(r"(.*):request-\d+:part-(\d+):text", event.get("messageId", ""))
        if place and event["type"] == "TEXT_MESSAGE_END":
            del open_at[place.groups()]
        elif place and event["type"] == "TEXT_MESSAGE_START":
            if replaced := open_at.get(place.groups()):
                end = beside(event, "TEXT_MESSAGE_END", messageId=replaced)
                events.insert(position(events, event), end)
            open_at[place.groups()] = event["messageId"]


@difference
def late_arguments(events: list[Json], source: list[Json]) -> None:
    ends: dict[str, Json] = {}
    late: set[str] = set()
    for event in list(events):
        if event["type"] == "TOOL_CALL_END":
            ends[event["toolCallId"]] = event
        body: Json = inner(event).get("delta") or inner(event).get("part") or {}
        call = body.get("tool_call_id", "")
        if call in ends and inner(event)["event_kind"] == "part_delta":
            late.add(call)
            added = beside(event, "TOOL_CALL_ARGS", delta=inner(event)["delta"]["args_delta"])
        elif call in late and inner(event)["event_kind"] == "function_tool_call":
            del events[position(events, ends[call])]
            added = beside(event, "TOOL_CALL_END")
        else:
            continue
        events.insert(position(events, event), {**added, "toolCallId": call})


@difference
def open_child(events: list[Json], source: list[Json]) -> None:
    last = events[-1]
    if last["type"] != "RUN_FINISHED":
        return
    ended = {
        e["subagentRunId"] for e in events if e["type"] in ("SUBAGENT_FINISHED", "SUBAGENT_ERROR")
    }
    closed = {e["messageId"] for e in events if e["type"] == "TEXT_MESSAGE_END"}
    for child in [e["subagentRunId"] for e in events if e["type"] == "SUBAGENT_STARTED"]:
        if child in ended:
            continue
        ending = beside(last, "SUBAGENT_ERROR", subagentRunId=child, code="cancelled")
        ending["message"] = "The run ended before this subagent did."
        events[-1:-1] = [
            beside(ending, "TEXT_MESSAGE_END", messageId=e["messageId"])
            for e in events
            if e["type"] == "TEXT_MESSAGE_START"
            and e.get("subagentRunId") == child
            and e["messageId"] not in closed
        ] + [ending]


@difference
def id_clash(events: list[Json], source: list[Json]) -> None:
    owners: dict[str, str | None] = {}
    for event in events:
        for key in ("messageId", "toolCallId"):
            id, result, _ = event.get(key, "").partition(":result")
            owner = event.get("subagentRunId")
            if id and owners.setdefault(id, owner) != owner:
                event[key] = f"{id}-2{result}"


@difference
def parent_message(events: list[Json], source: list[Json]) -> None:
    parents: dict[str | None, str] = {}
    agents_with_calls: set[str | None] = set()
    joined_ids: dict[str, str] = {}
    for event in events:
        agent, kind = event.get("subagentRunId"), event["type"]
        is_request = inner(event).get("payload", {}).get("type") == "model_request_started"
        if is_request or kind == "TOOL_CALL_RESULT":
            parents.pop(agent, None)
            agents_with_calls.discard(agent)
        elif kind == "TOOL_CALL_START":
            event["parentMessageId"] = parents.setdefault(agent, f"{event['toolCallId']}:message")
            agents_with_calls.add(agent)
        elif kind == "TEXT_MESSAGE_START" and agent in agents_with_calls:
            joined_ids[event["messageId"]] = parents[agent]
        elif kind == "TEXT_MESSAGE_START":
            parents[agent] = event["messageId"]
        if event.get("messageId") in joined_ids:
            event["messageId"] = joined_ids[event["messageId"]]


@difference
def no_ending(events: list[Json], source: list[Json]) -> None:
    if events[-1]["type"] not in ("RUN_FINISHED", "RUN_ERROR"):
        events.append(
            {"type": "RUN_ERROR", "message": "The agent turn failed.", "code": "internal_error"}
        )


def position(events: list[Json], event: Json) -> int:
    return next(at for at, candidate in enumerate(events) if candidate is event)
