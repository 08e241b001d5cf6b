"""Trees of our own conditions, whichever library grew them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rulemill.model import Condition, conjoin

Conditions = tuple[Condition, ...]


@dataclass(frozen=True)
class Tree:
    """Nodes by number, with the root at 0.

    Attributes
    ----------
    left, right : sequence of int
        Each node's children, negative at a leaf.
    goes_left : callable
        Gives a node's condition, or True or False where every row goes one way.
    """

    left: Sequence[int]
    right: Sequence[int]
    goes_left: Callable[[int], Condition | bool]

    def rules(self, max_conditions: int) -> Iterator[tuple[int, Conditions]]:
        """Yield each node that has a rule of at most `max_conditions`, with that rule."""
        pending: list[tuple[int, Conditions | None]] = [(0, ())]
        while pending:
            node, rule = pending.pop()
            if rule is None or len(rule) > max_conditions:
                continue
            if rule:
                yield node, rule
            if self.left[node] >= 0:
                split = self.goes_left(node)
                if isinstance(split, bool):
                    pending.append((self.left[node] if split else self.right[node], rule))
                else:
                    pending.append((self.right[node], conjoin((*rule, ~split))))
                    pending.append((self.left[node], conjoin((*rule, split))))


def single_precision_cut(threshold: float, *, strict: bool) -> float:
    """Return the greatest double that, cast to float32, is at most (or below) `threshold`."""
    largest = float(np.finfo(np.float32).max)
    if abs(threshold) >= largest:
        return math.copysign(math.inf, threshold)
    last = np.float32(threshold)
    if float(last) > threshold or (strict and float(last) == threshold):
        last = np.nextafter(last, np.float32(-largest))
    halfway = (float(last) + float(np.nextafter(last, np.float32(largest)))) / 2
    return halfway if np.float32(halfway) == last else math.nextafter(halfway, -math.inf)
