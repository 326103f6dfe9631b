"""Protobuf's wire format, as far as writing OTLP needs it."""

_ONE_BYTE = [bytes([number]) for number in range(128)]


def varint(number: int) -> bytes:
    if number < 128:
        return _ONE_BYTE[number]
    if number < 16384:
        return (number & 127 | 128 | number >> 7 << 8).to_bytes(2, "little")
    if number < 2097152:
        return (number & 127 | (number & 16256) << 1 | number >> 14 << 16 | 0x8080).to_bytes(3, "little")
    return (number & 127 | 128).to_bytes(1, "big") + varint(number >> 7)


def sized(body: bytes) -> bytes:
    return varint(len(body)) + body


def nested(field: int, body: bytes) -> bytes:
    """A length-delimited field. Its number must be under 16, so that the tag is one byte."""
    return _ONE_BYTE[field << 3 | 2] + varint(len(body)) + body


def count(field: int, number: int) -> bytes:
    """An unsigned field, left out when it is zero."""
    return _ONE_BYTE[field << 3] + varint(number) if number else b""
