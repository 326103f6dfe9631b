"""Markdown as a tree of harmless elements. A node is a string, or a tag, attributes and children."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from opentelemetry_prism.trajectories.format import ELISION

# Our own records hold far less. Parsing crafted text takes more than linear time.
_MAX_LENGTH = 20_000
_MAX_DEPTH = 40
_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_DEPTH}).enable(
    ["table", "strikethrough"]
)
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})(.*)", re.MULTILINE)
# The page has headings of the first three levels.
_TAGS = {"h1": "h4", "h2": "h5", "h3": "h6", "h4": "h6", "h5": "h6"}


def tree(text: str) -> list[Any]:
    """Raw HTML stays text, and an image becomes a link to it. A text too long or too deep stays as it is."""
    if len(text) > _MAX_LENGTH:
        return [["pre", {}, [text]]]
    head, *rest = ELISION.split(text)
    nodes = _nodes(head)
    # Each side of a cut is read by itself, so nothing that is open at the cut runs on past it.
    for count, tail in zip(rest[::2], rest[1::2], strict=True):
        nodes += [
            ["p", {"class": "elided"}, [f"{int(count):,} characters left out"]],
            *_nodes(_reopened(tail)),
        ]
    return nodes


def _reopened(tail: str) -> str:
    """What follows a cut begins inside a fence if its first fence line is one too many, and can close one."""
    fences = _FENCE.findall(tail)
    return f"{fences[0][0]}\n{tail}" if len(fences) % 2 and not fences[0][1].strip() else tail


def _nodes(text: str) -> list[Any]:
    stack: list[list[Any]] = [[]]
    for token in _flat(_PARSER.parse(text)):
        if token.hidden:
            continue
        if token.nesting > 0:
            children: list[Any] = []
            stack[-1].append([*_element(token), children])
            stack.append(children)
        elif token.nesting < 0:
            stack.pop()
        else:
            stack[-1].append(_leaf(token))
        if len(stack) >= _MAX_DEPTH:
            return [["pre", {}, [text]]]
    return stack[0]


def _flat(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from (token.children or ()) if token.type == "inline" else (token,)


def _element(token: Token) -> tuple[str, dict[str, object]]:
    if token.tag == "a":
        return _link(str(token.attrs["href"]))
    if "start" in token.attrs:
        return token.tag, {"start": token.attrs["start"]}
    if "style" in token.attrs:
        return token.tag, {"data-align": str(token.attrs["style"]).removeprefix("text-align:")}
    return _TAGS.get(token.tag, token.tag), {}


def _link(address: str) -> tuple[str, dict[str, object]]:
    if _WEB_ADDRESS.match(address):
        return "a", {"href": address, "title": address, "target": "_blank", "rel": "noopener noreferrer"}
    return "span", {"title": address}


def _leaf(token: Token) -> object:
    match token.type:
        case "fence" | "code_block":
            return ["pre", {}, [token.content]]
        case "code_inline":
            return ["code", {}, [token.content]]
        case "image":
            return [
                *_link(str(token.attrs["src"])),
                [f"[image: {token.content}]" if token.content else "[image]"],
            ]
        case "hr" | "hardbreak" | "softbreak":
            return [token.tag, {}, []]
    return token.content
