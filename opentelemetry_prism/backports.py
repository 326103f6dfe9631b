"""What the standard library gained in Python 3.11, for 3.10 too."""

import sys
from datetime import datetime, time, timezone

__all__ = ["UTC", "BaseExceptionGroup", "NotRequired", "Self", "StrEnum", "parse_datetime", "parse_time"]

UTC = timezone.utc

if sys.version_info >= (3, 11):
    from builtins import BaseExceptionGroup
    from enum import StrEnum
    from typing import NotRequired, Self

    parse_datetime, parse_time = datetime.fromisoformat, time.fromisoformat
else:
    from enum import Enum

    # Python 3.10 reads only what `isoformat` writes: no "Z", and no other length of fraction.
    from backports.datetime_fromisoformat import datetime_fromisoformat, time_fromisoformat
    from exceptiongroup import BaseExceptionGroup
    from typing_extensions import NotRequired, Self

    parse_datetime, parse_time = datetime_fromisoformat, time_fromisoformat

    class StrEnum(str, Enum):
        __str__ = str.__str__
        __format__ = str.__format__
