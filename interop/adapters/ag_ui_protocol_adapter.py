"""Lets `wire suite` test ag-ui-protocol, the official Python models and encoder."""

import json

from ag_ui.core import Event
from ag_ui.encoder import EventEncoder
from pydantic import TypeAdapter, ValidationError

from .suite_protocol import Json, Rejected, serve

EVENTS: TypeAdapter[Event] = TypeAdapter(Event)


def parse(given: Json) -> Json:
    try:
        event = EVENTS.validate_json(given["text"])
    except ValidationError as error:
        raise Rejected(error) from error
    return {"event": json.loads(event.model_dump_json(by_alias=True))}


def write_sse(given: Json) -> Json:
    return {"text": EventEncoder().encode(EVENTS.validate_python(given["event"]))}


serve("ag-ui-protocol", {"parse": parse, "write-sse": write_sse})
