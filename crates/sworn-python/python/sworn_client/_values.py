"""The times and intervals that the standard library cannot hold exactly."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The calendar repeats after 400 years.
_CYCLE = timedelta(days=146_097)


@dataclass(frozen=True, order=True, slots=True)
class Timestamp:
    """A time of a column that has nanoseconds, or the year 0."""

    nanoseconds: int
    """Since the start of 1970 in UTC."""

    def to_datetime(self) -> datetime:
        """It in UTC, rounded down to microseconds. For the year 0, this raises OverflowError."""
        return _EPOCH + timedelta(microseconds=self.nanoseconds // 1000)

    def __str__(self) -> str:
        seconds, fraction = divmod(self.nanoseconds, 10**9)
        cycles, rest = divmod(timedelta(seconds=seconds), _CYCLE)
        time = _EPOCH + rest
        return f"{time.year + 400 * cycles:04}-{time:%m-%d %H:%M:%S}.{fraction:09}+00:00"


@dataclass(frozen=True, slots=True)
class Interval:
    """An interval of a column that has months or nanoseconds."""

    months: int
    nanoseconds: int
    """The part whose length is fixed, with each day as 24 hours."""
