"""Writes an a13n run as the lines that `wire observe` and `wire serve` read.

async with executable.stream(prompt) as stream:
    await write_lines(stream)
"""

import base64
import dataclasses
import json
import sys
from collections.abc import AsyncIterable
from functools import cache
from typing import Any

from a13n_harness import ContentItem, HarnessRunResult, HarnessRunResultEvent, HarnessStreamEvent
from pydantic import BaseModel, TypeAdapter
from pydantic_ai import messages

NATIVE = (messages.TextContent, messages.BinaryContent, messages.FileUrl, messages.UploadedFile)
# In a tool's value, an object with one of these as its `kind` is not plain data.
RESERVED = (
    *("text-content", "binary", "image-url", "audio-url", "video-url", "document-url"),
    *("structured-content", "uploaded-file", "content-item", "bytes", "record", "json"),
)


async def write_lines(stream: AsyncIterable[HarnessStreamEvent[Any]]) -> None:
    async for item in stream:
        sys.stdout.buffer.write(to_line(item).encode() + b"\n")
        sys.stdout.buffer.flush()


def to_line(item: HarnessStreamEvent[Any]) -> str:
    line: dict[str, Any] = {
        "thread_id": item.thread_id,
        "run_id": item.run_id,
        "sequence": item.sequence,
        "occurred_at": item.occurred_at.isoformat(),
    }
    if isinstance(item, HarnessRunResultEvent):
        line["result"] = dump_result(item.result)
    else:
        line["event"] = dump_event(item.event)
    return json.dumps(line, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def dump_event(event: Any) -> Any:
    if isinstance(event, messages.UnknownCapabilityEvent):
        return dump(event, messages.CapabilityEvent)
    if isinstance(event, messages.CustomEvent):
        return dump_custom_event(event)
    if not isinstance(event, messages.ToolResultEvent):
        return dump(event)
    dumped = dump(dataclasses.replace(event, part=dataclasses.replace(event.part, content=None)))
    dumped["part"]["content"] = tag(event.part.content)
    return dumped


def dump_custom_event(event: messages.CustomEvent) -> Any:
    """Applies the class's `ui` and `to_payload`, which are not part of its JSON form."""
    ids = {key: getattr(event, key) for key in ("name", "tool_call_id", "tool_name", "event_kind")}
    if not event.ui:
        return ids
    if type(event).to_payload is messages.CustomEvent.to_payload:
        return dump(event)
    return {"data": dump(event.to_payload(), Any), **ids}


def dump_result(result: HarnessRunResult[Any]) -> dict[str, Any]:
    dumped: dict[str, Any] = {"status": result.status, "output": None}
    for name in ("usage", "failure", "suspend_reason", "deferred"):
        dumped[name] = dump(getattr(result, name))
    if result.status == "completed":
        try:
            dumped["output"] = result.output_json()
        except (TypeError, ValueError):
            dumped["output_omitted"] = True
    return dumped


def tag(value: Any) -> Any:
    """A tool's value as JSON in which media and bytes can still be told from data."""
    match value:
        case None | str() | int() | float():
            return value
        case bytes() | bytearray():
            return {"kind": "bytes", "data": base64.urlsafe_b64encode(value).decode()}
        case ContentItem():
            return {
                "kind": "content-item",
                "value": tag(value.value),
                "metadata": dump(value.metadata),
            }
        case list() | tuple():
            return [tag(item) for item in value]
        case dict():
            tagged = {key: tag(item) for key, item in value.items()}
            return {"kind": "json", "value": tagged} if tagged.get("kind") in RESERVED else tagged
    if isinstance(value, NATIVE):
        return dump(value)
    if holds_media(value):
        return {"kind": "record"}
    plain = dump(value, by_alias=None)
    return {"kind": "json", "value": plain} if isinstance(plain, str) else tag(plain)


def holds_media(value: Any) -> bool:
    if isinstance(value, (bytes, bytearray, ContentItem, *NATIVE)):
        return True
    if isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list | tuple) and any(map(holds_media, value))


def dump(value: Any, declared: Any = None, by_alias: bool | None = True) -> Any:
    declared = declared or type(value)
    return adapter(declared).dump_python(value, mode="json", by_alias=by_alias)


@cache
def adapter(declared: type) -> TypeAdapter[Any]:
    return TypeAdapter(declared)
