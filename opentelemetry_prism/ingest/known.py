"""The ids of every span in a journal, at 12 bytes a span."""

from collections import defaultdict
from hashlib import blake2b


class KnownIds:
    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)

    def __contains__(self, ids: bytes) -> bool:
        bucket, digest = _split(ids)
        return digest in self._buckets.get(bucket, b"")

    def add(self, ids: bytes) -> None:
        bucket, digest = _split(ids)
        self._buckets[bucket] += digest


def _split(ids: bytes) -> tuple[bytes, bytes]:
    digest = blake2b(ids, digest_size=14).digest()
    return digest[:2], digest[2:]
