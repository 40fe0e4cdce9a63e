"""Lets `wire suite` test axio's events in the envelope that its manual describes.

The package ships the event classes; the envelope is a recipe, which `public` follows.
"""

import base64
import dataclasses
import json
from enum import Enum
from typing import Any

import axio.events
from axio.types import StopReason, Usage

from .suite_protocol import Json, serve


def native(value: Any) -> Any:
    """The Python value that a request's JSON stands for."""
    match value:
        case {"@bytes": numbers}:
            return bytes(numbers)
        case {"@error": text}:
            return RuntimeError(text)
        case {"@enum": name}:
            return next(each for each in StopReason if each.name.title().replace("_", "") == name)
        case {"@float": text}:
            return float(text)
        case {"@map": pairs}:
            return {key: native(member) for key, member in pairs}
        case {"@pair": members}:
            return tuple(map(native, members))
        case dict():
            return {key: native(member) for key, member in value.items()}
        case list():
            return list(map(native, value))
    return value


def public(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case dict():
            return {str(key): public(member) for key, member in value.items()}
        case list() | tuple():
            return list(map(public, value))
        case bytes():
            return {"encoding": "base64", "data": base64.b64encode(value).decode()}
        case BaseException():
            return {"code": "internal_error", "message": "The agent turn failed."}
    return value.value if isinstance(value, Enum) else value


def encode(given: Json) -> Json:
    fields = native(given["data"])
    if fields.get("usage"):
        fields["usage"] = Usage(**fields["usage"])
    event = getattr(axio.events, given["type"])(**fields)
    return {"text": json.dumps({"version": 1, "type": type(event).__name__, "data": public(event)})}


serve("axio", {"encode": encode})
