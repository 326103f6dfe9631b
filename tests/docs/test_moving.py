"""The tables of docs/moving.md. That of the official instrumentations is in test_official.py."""

import re
from operator import attrgetter

import pytest
from opentelemetry.sdk import environment_variables

import opentelemetry_prism as prism
from opentelemetry_prism import conventions
from opentelemetry_prism.model.dialects import read_operation
from tests.docs.pages import text

PAGE = text("docs/moving.md")
TABLES = re.findall(r"\| There \| Here \|\n.*\n((?:\|.*\n)+)", PAGE)
ROWS = [
    [re.findall(r"`([^`]+)`", cell) for cell in line.split("|")[1:3]]
    for table in TABLES
    for line in table.splitlines()
]
OURS = [name for _, here in ROWS for name in here]
RENAMED = [
    pair
    for there, here in ROWS
    for pair in zip(there, here, strict=False)
    if pair[1].startswith("gen_ai.") and pair[1] != conventions.CONVERSATION_ID
]


def test_each_name_of_ours_exists():
    calls = [found[1] for name in OURS if (found := re.match(r"@?prism\.([\w.]+)", name))]
    attributes = {name for name in OURS if name.startswith("gen_ai.")}
    variables = [name for name in OURS if name.startswith("OTEL_")]
    assert len(TABLES) == 3 and calls and attributes and variables
    assert all(callable(attrgetter(name)(prism)) for name in calls)
    assert attributes <= {value for value in vars(conventions).values() if isinstance(value, str)}
    assert set(variables) <= vars(environment_variables).keys()


@pytest.mark.parametrize(("there", "here"), RENAMED)
def test_readers_take_their_attribute_as_they_take_ours(there, here):
    value = "tool" if here == conventions.OPERATION else "7"

    def facts(attributes):
        operation = read_operation(attributes)
        return operation.kind if here == conventions.OPERATION else (operation.model, operation.usage)

    assert facts({there: value}) == facts({here: value}) != facts({})
