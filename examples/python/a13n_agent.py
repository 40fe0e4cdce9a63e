"""An a13n agent behind the edge: wire serve -- python examples/python/a13n_agent.py

The models are scripted, so it needs no key. Give `AgentDefinition` a Pydantic AI model to use a
real one. A prompt that starts with "Pay" asks for two approvals. Any other prompt goes to a
subagent, which counts its words.
"""

import asyncio
import json
from collections.abc import AsyncIterator

from a13n_harness import (
    AgentDefinition,
    AgentSpec,
    DeferredToolRequests,
    DeferredToolResume,
    HarnessBuilder,
    HarnessRunResultEvent,
    HarnessRunStream,
    HarnessState,
    HarnessStreamEvent,
    SubagentDefinition,
)
from a13n_harness.capabilities.subagents import SubagentCapability
from a13n_lines import to_line, write_lines
from pydantic import BaseModel
from pydantic_ai.capabilities import Toolset
from pydantic_ai.messages import ModelMessage, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel
from pydantic_ai.toolsets import FunctionToolset
from wire_turn import (
    JsonObject,
    get_session_path,
    get_text,
    get_user_message,
    read_run_input,
    save_session,
    stream_words,
)


def count_words(text: str) -> int:
    """Count the words of a text."""
    return len(text.split())


def pay(amount: int) -> str:
    """Record a payment."""
    append_record(".payments", str(amount))
    return f"Paid {amount}."


def send_email(to: str) -> str:
    """Put a receipt in the outbox."""
    append_record(".outbox", to)
    return f"Sent a receipt to {to}."


def append_record(suffix: str, record: str) -> None:
    """The tools' side effect: one line in a file beside the session file."""
    with get_session_path("a13n").with_suffix(suffix).open("a", encoding="utf-8") as file:
        print(record, file=file)


def create_scripted_model(calls: dict[str, JsonObject], reply: str) -> FunctionModel:
    """Makes `calls` (arguments by tool name), and then sends `reply`.

    `{delegation_count}` in `reply` is the number of `delegate` results in the history.
    """

    async def stream_response(
        messages: list[ModelMessage], _: AgentInfo
    ) -> AsyncIterator[str | DeltaToolCalls]:
        if calls:
            for index, (name, arguments) in enumerate(calls.items()):
                yield {index: DeltaToolCall(name, json.dumps(arguments))}
            calls.clear()
            return
        results = [part for m in messages for part in m.parts if isinstance(part, ToolReturnPart)]
        delegation_count = sum(result.tool_name == "delegate" for result in results)
        async for word in stream_words(reply.format(delegation_count=delegation_count)):
            yield word

    return FunctionModel(stream_function=stream_response, model_name="scripted")


def define_agent(prompt: str | None) -> AgentDefinition[str]:
    """`prompt` selects the script. It is `None` for a run that only resumes."""
    word_count = count_words(prompt or "")
    if prompt is None:
        model = create_scripted_model({}, "I have followed your decisions.")
    elif prompt.lower().startswith("pay"):
        calls: dict[str, JsonObject] = {
            "pay": {"amount": 250},
            "send_email": {"to": "billing@example.com"},
        }
        model = create_scripted_model(calls, "")
    else:
        task = {"subagent": "counter", "prompt": prompt}
        reply = f"Prompt {{delegation_count}} has {word_count} words."
        model = create_scripted_model({"delegate": task}, reply)
    counter = AgentDefinition(
        agent=AgentSpec(),
        output_type=str,
        model=create_scripted_model({"count_words": {"text": prompt}}, f"I count {word_count}."),
        capabilities=(Toolset(FunctionToolset([count_words], id="tools")),),
    )
    tools = FunctionToolset([pay, send_email], id="billing", requires_approval=True)
    return AgentDefinition(
        agent=AgentSpec(),
        output_type=str,
        model=model,
        capabilities=(SubagentCapability(), Toolset(tools)),
        subagents=(SubagentDefinition(name="counter", description="Counts words", agent=counter),),
    )


class Session(BaseModel):
    """The outcome of the last run that completed or was suspended."""

    state: HarnessState | None = None
    user_message: JsonObject | None = None
    result_line: str = ""
    # The calls that wait for approval. These run, never a call from the client's messages.
    pending: DeferredToolRequests | None = None
    # The decisions on `pending`, once a process has started to act on them.
    approvals: dict[str, bool] | None = None


def read_approvals(run_input: JsonObject, pending: DeferredToolRequests) -> dict[str, bool] | None:
    """Returns a decision for each pending call, or `None` if `resume` does not cover them all."""
    entries = {entry["interruptId"]: entry for entry in run_input.get("resume") or []}
    call_ids = [call.target_call.tool_call_id for call in pending.approvals]
    if not entries.keys() >= set(call_ids):
        return None
    return {call_id: is_approved(entries[call_id]) for call_id in call_ids}


def is_approved(entry: JsonObject) -> bool:
    """Any answer but `{"approved": true}` is a denial, including one with edited arguments."""
    match entry:
        case {"status": "resolved", "payload": {"approved": True, **others}}:
            return not others
    return False


def format_replay(result_line: str) -> str:
    """Removes the usage from a stored result, since a replay makes no model request."""
    line = json.loads(result_line)
    line["result"]["usage"] = None
    return json.dumps(line)


async def save_before_result(
    stream: HarnessRunStream[str], user_message: JsonObject
) -> AsyncIterator[HarnessStreamEvent[str]]:
    """Yields the items of `stream`, and saves the session before the root's result.

    A failed run is not saved, so a retry starts from the same history.
    """
    async for item in stream:
        if (
            isinstance(item, HarnessRunResultEvent)
            and item.run_id == stream.run_id
            and item.result.status in ("completed", "suspended")
        ):
            session = Session(
                state=item.result.state,
                user_message=user_message,
                result_line=to_line(item),
                pending=item.result.deferred,
            )
            save_session(get_session_path("a13n"), session.model_dump_json())
        yield item


async def main() -> None:
    run_input, path = read_run_input(), get_session_path("a13n")
    session = Session.model_validate_json(path.read_bytes()) if path.exists() else Session()
    user_message = get_user_message(run_input)
    has_prompt = not run_input.get("resume") or user_message != session.user_message
    prompt = get_text(user_message) if has_prompt else None

    resume = None
    if session.pending:
        # A process that failed may have run the approved calls. In recovery, none runs again.
        is_recovery = session.approvals is not None
        session.approvals = session.approvals or read_approvals(run_input, session.pending)
        if session.approvals:
            save_session(path, session.model_dump_json())
            results = session.pending.build_results(approvals=session.approvals)
            resume = DeferredToolResume(session.pending, results, recovery=is_recovery)
    if resume is None and (session.pending or prompt is None):
        # Repeats the interrupts that are still open, or the result of a repeated `resume`.
        print(format_replay(session.result_line), flush=True)
        return

    agent = HarnessBuilder(instrumentation=None).build(define_agent(prompt))
    async with agent.stream(
        prompt, previous_state=session.state, deferred_resume=resume, tool_recovery="never"
    ) as stream:
        await write_lines(save_before_result(stream, user_message))


if __name__ == "__main__":
    asyncio.run(main())
