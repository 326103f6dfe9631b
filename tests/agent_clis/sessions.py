"""Small session files of each CLI. Each has two model calls on two days, and a tool that the user rejects."""

SECRET = "CANARY"
CLAUDE_ID = "11111111-1111-4111-8111-111111111111"
CODEX_ID = "019c0000-0000-7000-8000-000000000001"
GEMINI_ID = "22222222-2222-4222-8222-222222222222"
REJECTION = "The user doesn't want to proceed with this tool use."


def at(day, second):
    return f"2026-03-{day:02}T12:00:{second:02}.000Z"


def claude_row(kind, when, message, session=CLAUDE_ID, **fields):
    ids = {"sessionId": session, "uuid": f"{kind}-{when}"}
    return {"type": kind, "timestamp": when, "cwd": f"/{SECRET}", "message": message, **ids, **fields}


def prompt(when, session=CLAUDE_ID):
    return claude_row("user", when, {"role": "user", "content": SECRET}, session)


def reply(name, when, output, tool=None, stop=None, session=CLAUDE_ID):
    """At list prices it costs 0.00693 dollars and 15 for each million of output."""
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 3000,
        "cache_creation_input_tokens": 1000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000},
        "output_tokens": output,
    }
    block = {"type": "text", "text": SECRET}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": {"command": SECRET}}
    message = {"id": f"msg_{name}", "model": "claude-sonnet-4-5", "content": [block], "usage": usage}
    return claude_row("assistant", when, message | {"stop_reason": stop}, session, requestId=f"req_{name}")


def progress(row, launcher="toolu_a"):
    """A subagent's row, as the lead's file repeats it."""
    inner = {key: row[key] for key in ("type", "timestamp", "uuid", "message")}
    data = {"type": "agent_progress", "agentId": "x", "message": inner}
    return claude_row("progress", row["timestamp"], None, data=data, parentToolUseID=launcher)


def result(name, when, error=None, **fields):
    block = {"type": "tool_result", "tool_use_id": f"toolu_{name}", "content": error or SECRET}
    return claude_row("user", when, {"content": [block | {"is_error": bool(error)}]}, **fields)


def claude():
    return [
        {"type": "permission-mode", "permissionMode": "default", "sessionId": CLAUDE_ID},
        {"type": "file-history-snapshot", "snapshot": {}},
        prompt(at(1, 0)),
        reply("a", at(1, 1), 2),
        reply("a", at(1, 2), 100, tool="Bash"),
        result("a", at(1, 3), REJECTION, toolUseResult=f"Error: {REJECTION}"),
        prompt(at(2, 0)),
        reply("b", at(2, 1), 3),
        reply("b", at(2, 2), 200, stop="end_turn"),
    ]


def codex_row(row, when, **payload):
    return {"timestamp": when, "type": row, "payload": payload}


def codex_counts(when, calls, output, total_output):
    def usage(times, made):
        given = {"input_tokens": 4010 * times, "cached_input_tokens": 3000 * times}
        return given | {"output_tokens": made, "reasoning_output_tokens": 40 * times}

    info = {"total_token_usage": usage(calls, total_output), "last_token_usage": usage(1, output)}
    return codex_row("event_msg", when, type="token_count", info=info)


def codex_turn(when, turn_id):
    return [
        codex_row("turn_context", when, model="gpt-5", turn_id=turn_id, cwd=SECRET),
        codex_row("event_msg", when, type="user_message", message=SECRET),
    ]


def codex(output="exec command rejected by user"):
    call = {"type": "function_call", "name": "exec_command", "arguments": SECRET, "call_id": "call_1"}
    text = [{"type": "output_text", "text": SECRET}]
    return [
        codex_row("session_meta", at(1, 0), id=CODEX_ID, cwd=SECRET, model_provider="openai"),
        *codex_turn(at(1, 0), "019c0000-0001-7000-8000-000000000001"),
        codex_row("event_msg", at(1, 1), type="token_count", info=None),
        codex_row("response_item", at(1, 2), **call),
        codex_counts(at(1, 2), 1, 100, 100),
        codex_row("response_item", at(1, 3), type="function_call_output", call_id="call_1", output=output),
        *codex_turn(at(2, 0), "019c0000-0002-7000-8000-000000000001"),
        codex_counts(at(2, 1), 1, 100, 100),
        codex_row("response_item", at(2, 2), type="message", role="assistant", content=text),
        codex_counts(at(2, 2), 2, 200, 300),
    ]


def gemini_reply(name, when, output=None, **fields):
    tokens = output and {"input": 4000, "tool": 10, "cached": 3000, "output": output - 40, "thoughts": 40}
    message = {"id": name, "timestamp": when, "type": "gemini", "content": SECRET}
    return message | {"model": "gemini-2.5-pro", "tokens": tokens, **fields}


def gemini_tool(status, response, **fields):
    answer = [{"functionResponse": {"id": "shell-1", "response": response}}]
    tool = {"id": "shell-1", "name": "run_shell_command", "args": {"command": SECRET}, "result": answer}
    return tool | {"status": status, "timestamp": at(1, 3), **fields}


def gemini(tool=None):
    tool = tool or gemini_tool("cancelled", {"error": "[Operation Cancelled] Reason: User denied execution."})
    asked = {"id": "u1", "timestamp": at(1, 0), "type": "user", "content": [{"text": SECRET}]}
    first = gemini_reply("g1", at(1, 2), 100, toolCalls=[tool])
    return [
        {"sessionId": GEMINI_ID, "projectHash": "f00d", "startTime": at(1, 0), "lastUpdated": at(1, 0)},
        asked,
        gemini_reply("g1", at(1, 2)),
        {"$set": {"lastUpdated": at(1, 2)}},
        gemini_reply("g1", at(1, 2), 100),
        first,
        {"$set": {"messages": [asked, first, {"id": "made-up", "type": "gemini", "content": SECRET}]}},
        {"$rewindTo": "u1"},
        asked | {"id": "u2", "timestamp": at(2, 0)},
        gemini_reply("g2", at(2, 2), 200),
    ]


def gemini_document():
    """The same session as older releases keep it."""
    head, *rows = gemini()
    return head | {"messages": list({row["id"]: row for row in rows if "id" in row}.values())}


SESSIONS = {"claude": claude, "codex": codex, "gemini": gemini}
IDS = {"claude": CLAUDE_ID, "codex": CODEX_ID, "gemini": GEMINI_ID}
