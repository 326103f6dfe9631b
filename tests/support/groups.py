"""Exception groups, which on Python 3.10 come from the package that pytest depends on."""

import sys

if sys.version_info >= (3, 11):
    from builtins import BaseExceptionGroup
else:
    from exceptiongroup import BaseExceptionGroup

__all__ = ["BaseExceptionGroup"]
