"""The key that binds a slot to its destination without storing that destination's credentials."""

import hashlib
import os
from pathlib import Path

from opentelemetry_prism.journal.cursor import Address
from opentelemetry_prism.journal.descriptors import Descriptor

_SALT_BYTES = 32


def read_salt(directory: Path) -> bytes | None:
    try:
        salt = (directory / "salt").read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return salt[:_SALT_BYTES] if len(salt) >= _SALT_BYTES else None


def ensure_salt(directory: Path) -> bytes:
    if (salt := read_salt(directory)) is None:
        # Processes that start together each append a salt, and all of them use the first.
        with Descriptor(directory / "salt", os.O_WRONLY | os.O_APPEND) as file:
            os.write(file.number, os.urandom(_SALT_BYTES))
        salt = read_salt(directory)
    if salt is None:
        raise OSError(f"could not write {directory / 'salt'}")
    return salt


def fingerprint(address: Address, salt: bytes) -> str:
    return hashlib.blake2b(address.identity, key=salt, digest_size=8).hexdigest()
