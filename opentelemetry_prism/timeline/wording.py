"""Lengths of time and counts, for people."""


def format_duration(nanoseconds: int) -> str:
    """Each form is chosen after rounding, so that a carry gives 1m and never 60s."""
    if nanoseconds < 500_000:
        return "<1ms"
    if (milliseconds := _rounded(nanoseconds, 10**6)) < 1000:
        return f"{milliseconds}ms"
    if (tenths := _rounded(nanoseconds, 10**8)) < 600:
        return f"{tenths / 10:g}s"
    minutes, seconds = divmod(_rounded(nanoseconds, 10**9), 60)
    if minutes < 60:
        return f"{minutes}m{seconds:02}s" if seconds else f"{minutes}m"
    hours, minutes = divmod(_rounded(nanoseconds, 60 * 10**9), 60)
    return f"{hours}h{minutes:02}m"


def format_milliseconds(milliseconds: float) -> str:
    return format_duration(round(milliseconds * 10**6))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def damage(records: int | None) -> list[str]:
    """A line, if there is any."""
    counted = plural(records or 0, "damaged record")
    return [f"About {counted} in the journal could not be read, so totals may be too low."] if records else []


def _rounded(value: int, unit: int) -> int:
    return (value + unit // 2) // unit


def origin(service: str | None, host: str | None) -> str:
    """Where something ran. Empty if neither is known."""
    return " ".join(filter(None, (service, host and f"on {host}")))
