"""A patched function copies and pickles as it did before."""

import copy
import inspect
import pickle

import pytest

from opentelemetry_prism.instrumentation.patches import Patch


def function():
    """Its own words."""
    return "function"


class Library:
    def __init__(self):
        self.held = self.method

    def method(self):
        """Its own words."""
        return self

    @classmethod
    def of_class(cls):
        return cls

    @staticmethod
    def static():
        return "static"


@pytest.fixture(autouse=True)
def calls():
    seen = []

    def wrapper(wrapped, instance, args, kwargs):
        seen.append(instance)
        return wrapped(*args, **kwargs)

    names = ("function", "Library.method", "Library.of_class", "Library.static")
    undo = [Patch(__name__, name, wrapper).apply() for name in names]
    yield seen
    for step in undo:
        step()


def pickled(value):
    data = pickle.dumps(value)
    assert b"prism" not in data
    return pickle.loads(data)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_a_copy_is_bound_as_it_would_be_and_is_still_traced(calls, duplicate):
    library = Library()
    assert duplicate(function) is function
    assert duplicate(Library.static)() == "static"
    assert duplicate(library.of_class)() is Library
    assert duplicate(Library.method)(library) is library
    assert (duplicate(library.method)() is library) == (duplicate is copy.copy)
    twin = duplicate(library)
    assert twin.held() is (library if duplicate is copy.copy else twin)
    assert len(calls) == 5


def test_a_wrapper_describes_itself_as_the_original():
    for patched in (function, Library.method, Library().method):
        assert (patched.__module__, inspect.getdoc(patched)) == (__name__, "Its own words.")
