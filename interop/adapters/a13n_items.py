"""Turns a13n source lines back into the harness's own stream items."""

import base64
import dataclasses
import json
from datetime import datetime
from typing import Any

from a13n_harness.events import HarnessEvent, HarnessExtensionEvent, HarnessRunResultEvent
from a13n_harness.result import HarnessRunResult, SafeFailure
from a13n_harness.state import HarnessState
from a13n_harness.tools.deferred import DeferredToolRequests
from a13n_harness.usage import RunUsageSummary
from pydantic import TypeAdapter
from pydantic_ai.messages import AgentStreamEvent, UserContent

from .suite_protocol import Json

EVENTS: TypeAdapter[Any] = TypeAdapter(AgentStreamEvent)
CONTENT: TypeAdapter[Any] = TypeAdapter(UserContent)
DEFERRED = TypeAdapter(DeferredToolRequests)
CONTENT_KINDS = ("text-content", "binary", "image-url", "audio-url", "video-url", "document-url")


def item(line: str) -> HarnessEvent | HarnessRunResultEvent[Any]:
    source = json.loads(line)
    ids = {key: source[key] for key in ("thread_id", "run_id")}
    at = datetime.fromisoformat(source["occurred_at"])
    head = {**ids, "sequence": source["sequence"], "occurred_at": at}
    if "result" in source:
        return HarnessRunResultEvent(**head, result=result(ids, source["result"]))
    return HarnessEvent(**head, event=event(source["event"]))


def event(source: Json) -> Any:
    if "event_kind" not in source:
        return HarnessExtensionEvent(**source)
    parsed = EVENTS.validate_json(json.dumps(source))
    if not source["event_kind"].endswith("_tool_result"):
        return parsed
    part = dataclasses.replace(parsed.part, content=tool_value(source["part"]["content"]))
    return dataclasses.replace(parsed, part=part)


def tool_value(value: Any) -> Any:
    match value:
        case {"kind": "bytes", "data": data}:
            return base64.urlsafe_b64decode(data)
        case {"kind": kind} if kind in CONTENT_KINDS:
            return CONTENT.validate_json(json.dumps(value))
        case dict():
            return {key: tool_value(member) for key, member in value.items()}
        case list():
            return list(map(tool_value, value))
    return value


def result(ids: Json, source: Json) -> HarnessRunResult[Any]:
    return HarnessRunResult(
        **ids,
        status=source["status"],
        output=source["output"],
        state=HarnessState.new().model_copy(update={"thread_id": ids["thread_id"]}),
        usage=RunUsageSummary(**source["usage"]),
        failure=source["failure"] and SafeFailure(**source["failure"]),
        suspend_reason=source["suspend_reason"],
        deferred=source["deferred"] and DEFERRED.validate_python(source["deferred"]),
    )
