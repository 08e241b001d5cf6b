"""Warnings of rows far from where a column's numbers usually lie, or later than its trend.

Zeros are ignored where training had them, since zero is the same in any unit.
"""

import numpy as np

from rulemill.errors import RulemillWarning, warn
from rulemill.table.columns import Column, Floats, spread_rows
from rulemill.table.dates import to_datetime

SAMPLE_ROWS = 500
LEAST_BATCH = 10
"""Fewer values may all be outliers."""
FAR = 3.0
"""Tukey's factor for a value that is far out."""


class RangeCheck:
    """Warns if most of a batch's values in a column lie far outside its `usual_range`."""

    def __init__(self, column: Column) -> None:
        assert column.usual_range is not None
        self._column, (low, high) = column, column.usual_range
        reach = FAR * (high - low or abs(low))
        # Values of one sign are also far off if they are too small by this factor.
        self._low = max(low - reach, low / FAR) if low > 0 else low - reach
        self._high = min(high + reach, high / FAR) if high < 0 else high + reach

    def check(self, values: Floats) -> None:
        """Look at a batch of at least `LEAST_BATCH` rows."""
        # Two ordinary values clear nearly every batch, in a tenth of the time that NumPy takes.
        third, low, high = len(values) // 3, self._low, self._high
        one, other = values.item(third), values.item(2 * third)
        if one and other and low <= one <= high and low <= other <= high:
            return
        column = self._column
        sample = column.read(values[spread_rows(len(values), SAMPLE_ROWS)].astype(float))
        sample = sample[np.isfinite(sample) & ((sample != 0) | (not column.has_zeros))]
        far = sample[(sample < low) | (sample > high)]
        if len(sample) >= LEAST_BATCH and len(far) > len(sample) / 2:
            usual = " to ".join(f"{end:,.15g}" for end in column.usual_range or ())
            topic = (
                f"column {column.name!r} was usually {usual} in training, so check its unit: "
                "most of its values now lie far outside that"
            )
            warn(RulemillWarning(topic, f"{np.sort(far)[len(far) // 2]:,.6g}"))


def check_trend(column: Column, values: Floats) -> None:
    """Warn if any of an input's values is past its `trend_end`."""
    assert column.trend_end is not None
    if n_later := np.count_nonzero(values > column.trend_end):
        is_date, end = column.kind == "date", column.trend_end
        until = str(to_datetime(end, column.zone)) if is_date else f"{end:,.15g}"
        topic = (
            f"the trend in column {column.name!r} is carried only to "
            f"{until.removesuffix(' 00:00:00')}, and later rows count as that; fit on newer rows"
        )
        warn(RulemillWarning(topic, f"{n_later:,} of {len(values):,} rows"))
