"""Runs the latest a13n-harness with planted secrets, and checks that `wire observe` sends none.

Run it as a module from the checkout's root. With a directory as its argument, it also writes the
source lines there, as test fixtures.
"""

import asyncio
import importlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import Mock

from a13n_harness import HarnessBuilder
from a13n_lines import to_line
from pydantic_ai import ModelRetry, messages
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelHTTPError

SECRET = "postgres://app:hunter2@db"

# The recorder's scripted model runs on any release; a13n's own observer does not.
sys.modules["a13n_stream_protocol"] = Mock()
sys.path.append(f"{os.environ['WIRE_SHARED']}/recordings")
script: Any = importlib.import_module("record_a13n")
script.build = HarnessBuilder(instrumentation=None).build


@dataclass
class RejectFirstResponse(AbstractCapability[Any]):
    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        if response.text == "SELECT nope":
            raise ModelRetry(f"{SECRET}: no column nope")
        return response


@dataclass(kw_only=True)
class AuditEvent(messages.CustomEvent, ui=False):
    url: str


@dataclass(kw_only=True)
class ConnectedEvent(messages.CustomEvent):
    url: str

    def to_payload(self) -> Any:
        return {"connected": True}


def define_agents() -> Iterator[tuple[str, Any]]:
    agent, call, say, returns = script.agent, script.call, script.say, script.returns
    yield (
        "response-rejected",
        agent(say("SELECT nope"), say("SELECT 1"), extra=[RejectFirstResponse()]),
    )

    arguments = {"action": "call_tool", "tool_name": "query", "tool_args": {"sql": "SELECT 1"}}
    error = {"output": None, "error": {"type": "mcp_tool_execution_error", "content": SECRET}}
    parts = [
        messages.NativeToolCallPart("mcp_server:db", json.dumps(arguments), "mcp_1"),
        messages.NativeToolReturnPart("mcp_server:db", error, "mcp_1"),
    ]
    steps = [step for part in parts for step in script.whole(part)]
    yield "provider-tool-error", agent(steps + say("Sorry."))

    hidden = messages.StructuredContent({"url": SECRET}, metadata={"display": False})
    yield (
        "tool-visibility",
        agent(
            call("private", "c1", '{"url":', json.dumps(SECRET) + "}")
            + call("redacted", "c2", '{"table":"users"}')
            + call("public", "c3", "{}"),
            say("Done."),
            tools=[
                returns("private", SECRET, ui_visibility="private"),
                returns("redacted", SECRET, ui_visibility="redacted"),
                returns("public", ["shown", hidden]),
            ],
        ),
    )
    yield "failed-http", agent(ModelHTTPError(401, "scripted", {"message": SECRET}))


def observe_lines(source: str) -> subprocess.CompletedProcess[str]:
    command = [os.environ["WIRE"], "observe", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


async def main() -> None:
    items = script.Built().add(AuditEvent(url=SECRET), ConnectedEvent(url=SECRET)).end()
    audit, connected = (json.loads(to_line(item))["event"] for item in items[:2])
    assert "url" not in audit | connected and connected["data"] == {"connected": True}

    for name, definition in define_agents():
        source = "".join(to_line(item) + "\n" for item in await script.run(definition, "hi"))
        for directory in sys.argv[1:]:
            Path(directory, f"1.9-{name}.jsonl").write_text(source)
        output = observe_lines(source)
        assert "hunter2" in source, f"{name}: the secret is not in the source lines"
        assert output.returncode == 0, f"{name}: {output.stderr}"
        assert "hunter2" not in output.stdout, f"{name}: the secret was sent"


if __name__ == "__main__":
    asyncio.run(main())
