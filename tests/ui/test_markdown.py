from hypothesis import given
from hypothesis import strategies as st

from opentelemetry_prism.ui.markdown import tree

TAGS = {"p", "h4", "h5", "h6", "ul", "ol", "li", "blockquote", "pre", "code", "hr", "br", "em", "strong", "s"}
TAGS |= {"a", "span", "table", "thead", "tbody", "tr", "th", "td"}
PIECES = [
    "<img src=x>",
    "![",
    "[",
    "](",
    ")",
    "<",
    ">",
    "javascript:x",
    "JAVA&#83;CRIPT:x",
    "//host",
    "https://a",
]
PIECES += [
    "data:image/png;x",
    "\n",
    "\n\n",
    "# ",
    "- ",
    "3. ",
    "```",
    "`",
    "*",
    "~~",
    "a|b\n-|:-\n",
    "]: ",
    "a",
]


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node[2])


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_harmless_elements_only(text):
    for tag, attributes, _ in elements(tree(text)):
        assert tag in TAGS
        assert set(attributes) <= {"href", "title", "target", "rel", "start", "data-align"}
        assert attributes.get("href", "https://").startswith("https://")


def test_a_text_too_deep_or_too_long_is_kept_whole():
    for text in ("> " * 500 + "end", "- " * 500 + "end", "*a **b " * 300 + "b** a* " * 300, "word " * 10_000):
        assert tree(text) == [["pre", {}, [text]]]


def test_a_cut_closes_its_fence_and_what_follows_is_read_by_itself():
    cut, marker = "...[1200 chars elided]...", ["p", {"class": "elided"}, ["1,200 characters left out"]]
    after = ["p", {}, ["Done."]]
    assert tree(f"```py\nx = 1\n{cut}Done.") == [["pre", {}, ["x = 1\n"]], marker, after]
    assert tree(f"Go.{cut}y = 2\n```\nDone.") == [["p", {}, ["Go."]], marker, ["pre", {}, ["y = 2\n"]], after]
    assert tree(f"{cut}Done.\n```\nz\n```") == [marker, after, ["pre", {}, ["z\n"]]]
