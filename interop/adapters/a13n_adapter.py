"""Lets `wire suite` test a13n-stream-protocol: its observer and its fragments."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from a13n_stream_protocol import AguiObservationError, CustomEventAssembler
from a13n_stream_protocol import HarnessAguiStreamObserver as Observer
from a13n_stream_protocol.fragments import fragment_custom_event
from ag_ui.core import CustomEvent, Event

from .a13n_items import item
from .suite_protocol import Json, Rejected, Unsupported, serve

CONTENT_FIELDS = {
    "REASONING_ENCRYPTED_VALUE": "encrypted_value",
    "TOOL_CALL_RESULT": "content",
    "RUN_FINISHED": "result",
    "RUN_ERROR": "message",
}


def dump(events: Any) -> list[Json]:
    return [event.model_dump(mode="json", by_alias=True) for event in events]


def process(steps: list[Json], _source: object, event: Event) -> Event | None:
    for step in steps:
        if event.type != step["type"] or step.get("name") not in (None, getattr(event, "name", 0)):
            continue
        if step["action"] == "fail":
            raise AguiObservationError("the processor failed")
        if step["action"] == "omit":
            return None
        event = event.model_copy(update={CONTENT_FIELDS.get(step["type"], "delta"): step["with"]})
    return event


async def history(lines: list[str]) -> AsyncIterator[Any]:
    for line in lines:
        yield item(line)


def observe(given: Json) -> Json:
    steps = given.get("processors", [])
    if "run" in given or any(step["action"] == "hide-tool" for step in steps):
        raise Unsupported("the observer takes no run input and hides no tool")
    processor = partial(process, steps)
    observer, events, refusals = Observer(processor=processor), [], []
    for number, line in enumerate(given["lines"], 1):
        try:
            events += dump(observer.observe(item(line)))
        except AguiObservationError as error:
            refusals.append((number, error))
            if not given.get("keep_going"):
                break
        if number == given.get("restore_after"):
            observer = Observer.restore(observer.export(), processor=processor)
        if number == given.get("resume_after"):
            observer = Observer(processor=processor)
            asyncio.run(observer.resume(history(given["lines"][:number])))
    for number, reason in refusals:
        raise Rejected(reason, {"line": number, "events": events})
    return {"events": events}


def fragment(given: Json) -> Json:
    event = CustomEvent.model_validate(given["event"])
    return {"events": dump(fragment_custom_event(event, identity=given["id"]))}


def assemble(given: Json) -> Json:
    assembler = CustomEventAssembler()
    events = [event for event in map(assembler.accept, given["events"]) if event is not None]
    return {"events": events, "gap": assembler.gap}


serve("a13n-stream-protocol", {"observe-a13n": observe, "fragment": fragment, "assemble": assemble})
