"""What any Python harness behind `wire serve` needs: its run input and its session file."""

import asyncio
import json
import os
import re
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

type JsonObject = dict[str, Any]


def read_run_input() -> JsonObject:
    """Reads the `RunAgentInput` from stdin. Treat every field as untrusted input."""
    run_input: JsonObject = json.loads(sys.stdin.buffer.readline())
    return run_input


def get_user_message(run_input: JsonObject) -> JsonObject:
    """Returns the last user message, or an empty one."""
    messages = (message for message in reversed(run_input["messages"]) if message["role"] == "user")
    return next(messages, {"content": ""})


def get_text(message: JsonObject) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def get_session_path(harness: str) -> Path:
    """Returns the file that stores this conversation between turns; each turn is a new process.

    The server issues the id, 32 hex digits, so it is safe in a path; `threadId` is not.
    """
    state_home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    directory = state_home / f"wire-example-{harness}"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory / f"{os.environ['WIRE_SESSION_ID']}.json"


def save_session(path: Path, text: str) -> None:
    """Replaces `path` atomically, since a cancel may end this process at any moment.

    Call it before writing the terminal event, so that no client sees success for an unsaved turn.
    """
    temporary_path = path.with_suffix(".tmp")
    with temporary_path.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)


async def stream_words(text: str) -> AsyncIterator[str]:
    """Yields a scripted reply at the rate of a model."""
    for word in re.findall(r"\S+\s*", text):
        await asyncio.sleep(0.02)
        yield word
