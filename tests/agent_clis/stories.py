"""Small streams of each CLI. In each, the agent runs one tool and answers, and all its content is `text`."""

import json

from hypothesis import strategies as st


def lines(frames):
    return "".join(json.dumps(frame) + "\n" for frame in frames)


def assistant(message_id, block, usage=None, **more):
    usage = usage or {"input_tokens": 3, "cache_read_input_tokens": 100, "output_tokens": 1}
    message = {"id": message_id, "model": "claude-sonnet-4-5", "content": [block], "usage": usage}
    return {"type": "assistant", "message": message, "session_id": "s1", "uuid": f"u-{message_id}", **more}


def user(block, **more):
    return {"type": "user", "message": {"role": "user", "content": [block]}, "session_id": "s1", **more}


def claude_result(text="done", cost=0.25, **more):
    usage = {"claude-sonnet-4-5": {"inputTokens": 6, "outputTokens": 40, "cacheReadInputTokens": 200}}
    closing = {"type": "result", "subtype": "success", "is_error": False, "session_id": "s1", "result": text}
    return closing | {"total_cost_usd": cost, "modelUsage": usage, "duration_ms": 1500} | more


def claude(text="hello", tool="Bash", result=None):
    return [
        {"type": "system", "subtype": "init", "session_id": "s1", "tools": ["Bash"]},
        assistant("m1", {"type": "thinking", "thinking": "HIDDEN"}),
        assistant("m1", {"type": "tool_use", "id": "t1", "name": tool, "input": {"command": text}}),
        user({"type": "tool_result", "tool_use_id": "t1", "content": result or text}),
        assistant("m2", {"type": "text", "text": text}),
        claude_result(text),
    ]


def item(stage, item_id, kind, **fields):
    return {"type": f"item.{stage}", "item": {"id": item_id, "type": kind, **fields}}


def codex(text="hello"):
    usage = {"input_tokens": 206, "cached_input_tokens": 200, "output_tokens": 40}
    return [
        {"type": "thread.started", "thread_id": "s1"},
        item("completed", "item_0", "reasoning", text="HIDDEN"),
        item("started", "item_1", "command_execution", command=text, aggregated_output=""),
        item("completed", "item_1", "command_execution", command=text, aggregated_output=text, exit_code=0),
        item("completed", "item_2", "agent_message", text=text),
        {"type": "turn.completed", "usage": usage},
    ]


def step(index, state, kind, **fields):
    update = {"conversation_id": "s1", "step_index": index, "state": state, "step_type": kind, **fields}
    return {"event": "step_update", "step_update": update}


def agy(text="hello", tool="run_command", result=None):
    usage = {"input_tokens": 3, "output_tokens": 20, "cache_read_tokens": 100}
    info = {"name": tool, "parameters": {"CommandLine": text}}
    closing = {"status": "SUCCESS", "response": text, "num_turns": 1, "duration_seconds": 1.5}
    return [
        {"event": "init", "conversation_id": "s1", "init": {"model": "gemini-2.5-flash"}},
        step(1, "DONE", "agent_response", duration_seconds=0.25, usage=usage),
        step(2, "ACTIVE", "tool", tool_info=info),
        step(2, "DONE", "tool", tool_info=info | {"output": result or text}, duration_seconds=0.5),
        step(3, "ACTIVE", "agent_response", text_delta=text[: len(text) // 2]),
        step(3, "DONE", "agent_response", text_delta=text[len(text) // 2 :], usage=usage),
        {"event": "result", "result": closing | {"usage": {key: 2 * count for key, count in usage.items()}}},
    ]


def gemini(text="hello", tool="run_shell_command", result=None):
    stats = {"input_tokens": 206, "cached": 200, "output_tokens": 30, "total_tokens": 246, "duration_ms": 0}
    frames = [
        {"type": "init", "session_id": "s1", "model": "gemini-2.5-flash"},
        {"type": "message", "role": "user", "content": text},
        {"type": "tool_use", "tool_name": tool, "tool_id": "t1", "parameters": {"command": text}},
        {"type": "tool_result", "tool_id": "t1", "status": "success", "output": result or text},
        {"type": "message", "role": "assistant", "content": text[: len(text) // 2], "delta": True},
        {"type": "message", "role": "assistant", "content": text[len(text) // 2 :], "delta": True},
        {"type": "result", "status": "success", "stats": stats},
    ]
    return [frame | {"timestamp": f"2026-03-01T10:00:0{at}Z"} for at, frame in enumerate(frames)]


STORIES = {"claude": claude, "codex": codex, "agy": agy, "gemini": gemini}

JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "id"]), inner),
    max_leaves=3,
)


def _places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from _places(inner)


@st.composite
def spoilt(draw, backend):
    """A story in any order after its first frame, with junk in place of some values."""
    first, *rest = json.loads(json.dumps(STORIES[backend]()))
    rest = draw(st.just(rest) | st.permutations(rest))
    for _ in range(draw(st.integers(1, 4))):
        holder, key = draw(st.sampled_from(list(_places(rest))))
        holder[key] = json.loads(json.dumps(draw(JUNK)))
    return [first, *rest]
