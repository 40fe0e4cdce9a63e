"""An axio agent behind the edge: wire serve -- python examples/python/axio_agent.py

The model is scripted, so it needs no key. Give `Agent` a provider's transport to use a real one.
"""

import asyncio
import base64
import dataclasses
import enum
import json
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from axio import events
from axio.agent import Agent
from axio.blocks import TextBlock, ToolResultBlock
from axio.context import MemoryContextStore
from axio.messages import Message
from axio.tool import Tool
from axio.types import StopReason, Usage
from wire_turn import (
    get_session_path,
    get_text,
    get_user_message,
    read_run_input,
    save_session,
    stream_words,
)


async def count_words(text: str) -> str:
    """Count the words of a text."""
    return str(len(text.split()))


class ScriptedTransport:
    """Calls the tool on the prompt, then reports what it returned."""

    async def stream(
        self, messages: list[Message], tools: list[Tool[Any]], system: str
    ) -> AsyncIterator[events.StreamEvent]:
        blocks = [block for message in messages for block in message.content]
        results = [block for block in blocks if isinstance(block, ToolResultBlock)]
        match blocks[-1]:
            case TextBlock(text=stamped):
                prompt = stamped.partition("] ")[2]  # axio puts the time before each prompt
                async for word in stream_words("A tool will count these words better than I can."):
                    yield events.ReasoningDelta(0, word)
                yield events.ToolUseStart(1, "call_1", "count_words")
                yield events.ToolInputDelta(1, "call_1", json.dumps({"text": prompt}))
                yield events.IterationEnd(0, StopReason.tool_use, Usage(40, 20))
            case ToolResultBlock(content=count):
                async for word in stream_words(f"Prompt {len(results)} has {count} words."):
                    yield events.TextDelta(0, word)
                yield events.IterationEnd(0, StopReason.end_turn, Usage(70, 8))


def to_json_value(value: Any) -> Any:
    """Converts what `json` cannot encode. An exception's text goes to stderr, the server's log."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes):
        return {"encoding": "base64", "data": base64.b64encode(value).decode()}
    if isinstance(value, BaseException):
        logging.error("The turn failed", exc_info=value)
        return {"code": "internal_error", "message": "The agent turn failed."}
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


async def main() -> None:
    prompt, path = get_text(get_user_message(read_run_input())), get_session_path("axio")
    saved = json.loads(path.read_bytes()) if path.exists() else []
    context = MemoryContextStore([Message.from_dict(message) for message in saved])
    tools: list[Tool[Any]] = [Tool(name="count_words", handler=count_words)]
    agent = Agent(system="You count words.", transport=ScriptedTransport(), tools=tools)

    async with aclosing(agent.run_stream(prompt, context)) as stream:
        async for event in stream:
            # A failed run is not saved, so a retry starts from the same history.
            if isinstance(event, events.SessionEndEvent) and event.stop_reason != StopReason.error:
                history = await context.get_history()
                save_session(path, json.dumps([message.to_dict() for message in history]))
            envelope = {"version": 1, "type": type(event).__name__, "data": event}
            print(json.dumps(envelope, default=to_json_value), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
