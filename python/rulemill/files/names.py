"""Names as people type them."""

import difflib
import re
from collections.abc import Sequence

from rulemill.table.categories import fold

LISTED = 8


def match_name(wanted: str, names: Sequence[str], what: str = "column") -> str:
    """Return the name that `wanted` is, or the only one that it fits but for case and spacing."""
    if wanted in names:
        return wanted
    fitting = [name for name in names if loose_name(name) == loose_name(wanted)]
    if len(fitting) == 1:
        return fitting[0]
    close = fitting or difflib.get_close_matches(wanted, names, 1, cutoff=0.75)
    if close:
        raise ValueError(f"no {what} is named {wanted!r}; is it {' or '.join(map(repr, close))}?")
    listed = ", ".join(repr(name[:40]) for name in names[:LISTED])
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    raise ValueError(f"no {what} is named {wanted!r}; there are {listed}{more}")


def loose_name(name: str) -> str:
    """Return a name without its case, spaces and underscores."""
    return re.sub(r"[ _]", "", fold(name))
