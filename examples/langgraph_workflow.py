"""A LangGraph workflow that writes a slogan, checks it in two parallel branches, and loops until it passes.

    pip install langgraph langchain-openai
    export OPENAI_API_KEY=...          # and OPENAI_BASE_URL, for a server other than OpenAI's
    opentelemetry-instrument python examples/langgraph_workflow.py "a folding bicycle"
    otel-prism show

OPENAI_MODEL chooses the model. Nothing here mentions tracing.
"""

import os
import sys
from typing import Literal, TypedDict

from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph

MAX_DRAFTS = 3
MAX_WORDS = 8
model = ChatOpenAI(model=os.environ.get("OPENAI_MODEL", "gpt-4.1-mini"), max_tokens=40) | StrOutputParser()


class State(TypedDict, total=False):
    prompt: str
    product: str
    slogan: str
    drafts: int
    short: bool
    calm: bool


def brief(state):
    return {"prompt": f"Write one slogan for {state['product']}.", "drafts": 0}


def draft(state):
    return {"slogan": model.invoke(state["prompt"]), "drafts": state["drafts"] + 1}


def check_length(state):
    return {"short": len(state["slogan"].split()) <= MAX_WORDS}


def check_tone(state):
    return {"calm": "!" not in state["slogan"]}


def review(state):
    return {"prompt": f"Rewrite in at most {MAX_WORDS} words, with no exclamation mark: {state['slogan']}"}


def route(state) -> Literal["draft", "__end__"]:
    return END if (state["short"] and state["calm"]) or state["drafts"] >= MAX_DRAFTS else "draft"


builder = StateGraph(State)
for step in (brief, draft, check_length, check_tone, review):
    builder.add_node(step)
builder.add_edge(START, "brief")
builder.add_edge("brief", "draft")
builder.add_edge("draft", "check_length")
builder.add_edge("draft", "check_tone")
builder.add_edge(["check_length", "check_tone"], "review")
builder.add_conditional_edges("review", route)
graph = builder.compile(name="slogan")

if __name__ == "__main__":
    product = " ".join(sys.argv[1:]) or "a folding bicycle"
    print(graph.invoke({"product": product}, {"configurable": {"thread_id": "slogans"}})["slogan"])
