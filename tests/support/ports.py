"""For servers that a test starts in another process."""

import socket

import requests


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url):
    """An open port is not enough: Chroma listens once to see that its port is free, and closes it again."""
    try:
        return requests.get(url, timeout=2).ok
    except requests.RequestException:
        return False
