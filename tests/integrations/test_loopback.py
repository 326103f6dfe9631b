"""The checks go around stand-ins here, so that a broken one sends nothing either."""

import socket
from types import SimpleNamespace

import pytest

from tests.support.loopback import checked_look_up, checked_send

INTERNET = SimpleNamespace(family=socket.AF_INET)


def passed(*arguments):
    return "passed"


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost", b"localhost"])
def test_loopback_is_reached(host):
    assert checked_look_up(passed)(host, 80) == checked_send(passed)(INTERNET, (host, 80)) == "passed"


@pytest.mark.parametrize("host", ["192.0.2.1", "2001:db8::1", "localhost.invalid", b"model.invalid"])
def test_any_other_host_is_refused(host):
    with pytest.raises(socket.gaierror):
        checked_look_up(passed)(host, 80)
    with pytest.raises(ConnectionRefusedError):
        checked_send(passed)(INTERNET, (host, 80))


def test_the_checks_are_in_place():
    assert socket.getaddrinfo.__code__ is checked_look_up(passed).__code__
    assert socket.socket.connect.__code__ is checked_send(passed).__code__
