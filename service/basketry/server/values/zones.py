"""A time zone's offsets, from DuckDB's zone data. Arrow's may be of another year."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy
from basketry.db.private_view import private_view
from basketry.server.values.columns import MICROS_A_DAY

Int64s = NDArray[np.int64]

_DAYS_AT_ONCE = 1024
_MOST_BLOCKS = 128  # beyond, it is quicker to ask about each instant


def offsets_at(instants: Int64s, zone: str) -> Int64s:
    """Both in microseconds. Only the instants of a day on which the clocks change are looked up."""
    if zone in ("UTC", "Etc/UTC"):
        return np.zeros_like(instants)
    days = instants // MICROS_A_DAY
    blocks = range(days.min() // _DAYS_AT_ONCE, days.max() // _DAYS_AT_ONCE + 1)
    if len(blocks) > _MOST_BLOCKS:
        return _asked(instants, zone)
    places = days - blocks.start * _DAYS_AT_ONCE
    daily = np.concatenate(
        [_at_midnights(block, zone) for block in range(blocks.start, blocks.stop + 1)]
    )
    offsets = daily[places]
    if (changes := offsets != daily[places + 1]).any():
        offsets[changes] = _asked(instants[changes], zone)
    return offsets


@lru_cache(1024)
def _at_midnights(block: int, zone: str) -> Int64s:
    return _asked((block * _DAYS_AT_ONCE + np.arange(_DAYS_AT_ONCE)) * MICROS_A_DAY, zone)


def _asked(instants: Int64s, zone: str) -> Int64s:
    moments = pa.table([from_numpy(instants).view(pa.timestamp("us", "UTC"))], ["moment"])
    with private_view(moments) as cursor:
        query = "SELECT epoch_us(timezone(?, moment)) - epoch_us(moment) FROM given"
        return np.array(cursor.execute(query, [zone]).fetchnumpy().popitem()[1], np.int64)
