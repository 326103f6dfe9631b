"""The week of `demo --week`. No model is called: the names are real ones only so that they have prices."""

import os
import random
import time
from contextlib import suppress

import opentelemetry_prism as prism
from opentelemetry_prism.cli import demo_team
from opentelemetry_prism.cli.demo_team import RateLimitError, Script

_HOUR = 3600
_HOURS = 7 * 24 - 1
# The hours ago at which each version ran. The newer one answers with a dearer model.
_SERVED = {"1.4.0": range(_HOURS, 60, -1), "1.5.0": range(60, 0, -1), "0.9.2": range(_HOURS, 0, -6)}
_CUSTOMERS = {"ana": "acme", "ben": "acme", "chen": "globex", "dara": "globex", "eli": "initech"}
_SMALL, _LARGE, _WRITER = (
    ("gpt-4.1-mini", "openai"),
    ("gpt-4.1", "openai"),
    ("claude-sonnet-4-5", "anthropic"),
)
_UNPRICED = ("invoice-reader-v2", "self-hosted")


def play(service: str, version: str) -> None:
    os.environ["OTEL_RESOURCE_ATTRIBUTES"] = f"service.version={version}"
    prism.configure(service_name=service, instrument=False)
    chance = random.Random(version)
    for hours in _SERVED[version]:
        if service == "back-office":
            _check_invoices(
                Script(hours * _HOUR, hours), chance, 400 if hours == 5 else chance.randrange(4, 16)
            )
            continue
        by_day = 8 <= time.localtime(time.time() - hours * _HOUR).tm_hour < 19
        for number in range(chance.randrange(2, 6) if by_day else chance.randrange(2)):
            script = Script(hours * _HOUR - chance.uniform(0, _HOUR / 2), chance.random())
            _converse(
                script, chance, f"chat-{_HOURS - hours}{number}", _LARGE if version == "1.5.0" else _SMALL
            )


def play_team() -> None:
    prism.configure(service_name=demo_team.SERVICE, instrument=False)
    demo_team.play_history()


def _converse(script: Script, chance: random.Random, session: str, model: tuple[str, str]) -> None:
    user = chance.choice(list(_CUSTOMERS))
    with prism.session(session, identity=prism.Identity(tenant=_CUSTOMERS[user], principal=user)):
        for turn in range(chance.randrange(1, 6)):
            refund = chance.random() < 0.2
            run = prism.agent("support", label="Refund request" if refund else None)
            with suppress(TimeoutError), script.during(run):
                _answer(script, chance, model, 4000 + 2500 * turn, refund=refund)
                if chance.random() < 0.15:
                    prism.feedback(run.id or "", rating=chance.choice((1, 1, -1)))
            script.wait(40)


def _answer(
    script: Script, chance: random.Random, model: tuple[str, str], tokens: int, *, refund: bool
) -> None:
    with script.during(prism.guardrail("personal_data", "input")) as check:
        script.wait(0.05)
        check.decide("redact" if chance.random() < 0.1 else "allow")
    script.ask_model("", 1.5, tokens, cached=tokens // 2048 * 1024, model=model)
    hangs = chance.random() < 0.03
    script.use_tool("lookup_order", 10 if hangs else 0.4, TimeoutError() if hangs else "")
    if refund:
        with script.during(prism.delegate("refunds")), script.during(prism.agent("refunds")):
            script.ask_model("", 4, tokens, model=_WRITER)
            script.use_tool("issue_refund", 1.2, "")
    else:
        script.use_tool("search_help", chance.choice((0.3, 0.3, 0.4, 2)), "")
    script.ask_model("", 2.5, tokens + 900, cached=tokens // 1024 * 1024, model=model)


def _check_invoices(script: Script, chance: random.Random, invoices: int) -> None:
    with script.during(prism.workflow("check_invoices")):
        for number in range(invoices):
            with script.during(prism.node("read")):
                with suppress(ConnectionError):
                    broken = chance.random() < 0.01
                    script.use_tool(
                        "fetch_invoice", 45 if number == 310 else 0.3, ConnectionError() if broken else ""
                    )
                script.ask_model("", 0.8, 1500, model=_UNPRICED)
            with script.during(prism.node("match")):
                if retried := chance.random() < 0.02:
                    with suppress(RateLimitError), script.during(prism.model_call(*_SMALL, attempt=1)):
                        script.wait(0.2)
                        raise RateLimitError
                script.ask_model("", 1, 2200, attempt=1 + retried, model=_SMALL)
