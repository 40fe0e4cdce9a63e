"""The adapter protocol of `wire suite`, for the Python adapters beside this file."""

import json
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

type Json = dict[str, Any]


class Rejected(Exception):
    """The implementation refused the input on purpose. Any other exception is a crash."""

    def __init__(self, reason: object, output: Json | None = None) -> None:
        super().__init__(reason)
        self.output = output


class Unsupported(Exception):
    """The implementation lacks something that this input needs."""


def serve(package: str, operations: dict[str, Callable[[Json], Json]]) -> None:
    """Answers requests until the input ends."""
    hello = {"protocol": 1, "name": package, "version": version(package)}
    handlers = {"hello": lambda _: {**hello, "operations": list(operations)}, **operations}
    for line in sys.stdin.buffer:
        request = json.loads(line)
        reply: Json
        try:
            reply = {"status": "ok", "output": handlers[request["operation"]](request["input"])}
        except Rejected as rejection:
            reply = {"status": "rejected", "reason": str(rejection), "output": rejection.output}
        except Unsupported as lack:
            reply = {"status": "unsupported", "reason": str(lack)}
        print(json.dumps({"id": request["id"], **reply}), flush=True)
