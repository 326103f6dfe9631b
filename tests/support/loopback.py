"""Keeps a process to loopback. Some libraries fetch tokenizers, or fall back to a real provider's address."""

import functools
import ipaddress
import os
import socket


@functools.cache
def refuse_other_hosts():
    """For the rest of the process. It covers Python's sockets, not those of native code."""
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo"):
        setattr(socket, name, checked_look_up(getattr(socket, name)))
    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, checked_send(getattr(socket.socket, name)))
    # A proxy on loopback would pass a request on to any host.
    for name in [name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "all_proxy")]:
        del os.environ[name]


def checked_look_up(look_up):
    def checked(host, *arguments, **keywords):
        name = host[0] if isinstance(host, tuple) else host
        if name is not None and not _is_loopback(name):
            raise socket.gaierror(socket.EAI_NONAME, f"These tests look up only loopback, not {name!r}")
        return look_up(host, *arguments, **keywords)

    return checked


def checked_send(send):
    def checked(self, *arguments):
        address = arguments[-1]
        if self.family in (socket.AF_INET, socket.AF_INET6) and not _is_loopback(address[0]):
            raise ConnectionRefusedError(f"These tests reach only loopback, not {address[0]!r}")
        return send(self, *arguments)

    return checked


def _is_loopback(host):
    name = os.fsdecode(host)
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
