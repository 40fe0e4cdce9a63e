"""Lets `wire suite` test ag-ui-validate, a validator that predates AG-UI 1.0."""

import asyncio
import json
from collections.abc import AsyncIterator

from ag_ui_validate.transport import TransportOptions, validate_body
from ag_ui_validate.transport.ndjson import ndjson_lines
from ag_ui_validate.transport.sse import sse_items

from .suite_protocol import Json, Rejected, Unsupported, serve


async def stream(*chunks: bytes) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


async def check(given: Json) -> Json:
    if "run" in given:
        raise Unsupported("a recorded stream is judged without its run input")
    body = stream(given["body"].encode())
    result = await validate_body(body, "text/event-stream", TransportOptions(recorded=True))
    found = result.report.diagnostics
    for error in (each for each in found if each.severity == "error"):
        raise Rejected(error.message, {"event": error.event_index + 1})
    return {"warnings": [each.message for each in found if each.severity == "warning"]}


def events(payloads: list[str]) -> Json:
    try:
        return {"events": [json.loads(payload) for payload in payloads]}
    except json.JSONDecodeError as error:
        raise Rejected(error) from error


async def read_sse(given: Json) -> Json:
    items = sse_items(stream(*map(bytes, given["chunks"])))
    return events([item.data async for item in items if item.kind == "event"])


async def read_jsonl(given: Json) -> Json:
    return events([line async for line in ndjson_lines(stream(*map(bytes, given["chunks"])))])


serve(
    "ag-ui-validate",
    {
        "check": lambda given: asyncio.run(check(given)),
        "read-sse": lambda given: asyncio.run(read_sse(given)),
        "read-jsonl": lambda given: asyncio.run(read_jsonl(given)),
    },
)
