"""All of a batch's terms in one table, which scores each row with the model that it names.

The rows are sorted by model. Each input is then read once, on the rows of the models that use it,
and the kernel runs over each model's stretch of those values. So the work is that of one model, and
a few microseconds for each model that has rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill.batch.compiled import Compiled, Levels, Use, decode_terms
from rulemill.batch.heads import Constants, Head, Outputs, head_of
from rulemill.model import Model
from rulemill.model.scoring import warn_of_missing
from rulemill.table import UNSEEN, Column, Floats, conform, spell
from rulemill.table.categories import meaning
from rulemill.table.conform import warn_of_unseen
from rulemill.table.groups import SomeRows
from rulemill.table.parts import read_inputs
from rulemill.table.ranges import LEAST_BATCH, RangeCheck, check_trend

Positions = NDArray[np.intp]


class _Reading:
    """An input that several models read alike.

    Attributes
    ----------
    users : list of int
        Those models' positions in the table.
    levels : dict
        A number for each distinct text of their `Levels`.
    """

    def __init__(self, first_user: Callable[[], Model], position: int) -> None:
        self._first_user, self._position = first_user, position
        self.users: list[int] = []
        self.levels: dict[str, int] = {}
        self._uses: list[Use] = []
        self._spellings: dict[str, frozenset[tuple[str, str]]] = {}

    def admit(self, user: int, use: Use) -> bool:
        """Take on a model, unless a cell might then match another category than in that model.

        That is so if the models spell one thing in different ways, such as Yes and yes.
        """
        if (levels := use.levels) is not None and levels not in self.levels:
            own = _spellings(Levels.parse(levels))
            if any(self._spellings.get(key, forms) != forms for key, forms in own.items()):
                return False
            self._spellings |= own
            self.levels[levels] = len(self.levels)
        self.users.append(user)
        self._uses.append(use)
        return True

    @cached_property
    def _model(self) -> Model:
        return self._first_user()

    @cached_property
    def _input(self) -> Column:
        return self._model.inputs[self._position]

    @cached_property
    def _pooled(self) -> Column:
        """The input with all its users' categories."""
        levels = [*map(Levels.parse, self.levels)]
        categories = {spell(name): name for own in levels for name in own.categories}
        aliases = tuple(dict.fromkeys(alias for own in levels for alias in own.aliases))
        return replace(self._input, categories=tuple(categories.values()), aliases=aliases)

    @cached_property
    def columns(self) -> tuple[list[Column], list[int]]:
        """The columns of training, and the positions of those that the input reads."""
        columns = list(self._model.columns)
        positions = {column.name: at for at, column in enumerate(columns)}
        if self.levels:
            columns[positions[self._input.name]] = self._pooled
        return columns, [positions[column.name] for column in self._input.sources]

    @cached_property
    def _own_codes(self) -> tuple[Positions, Floats]:
        """Each pair of a `Levels` and a pooled code as one number, in order, and its own code."""
        codes = self._pooled.codes
        pairs = {
            number * len(codes) + codes[spell(category)]: code
            for own, number in self.levels.items()
            for code, category in enumerate(Levels.parse(own).categories)
        }
        keys = sorted(pairs)
        return np.array([*keys, -1]), np.array([*map(pairs.get, keys), UNSEEN], float)

    @cached_property
    def _level_numbers(self) -> Positions:
        return np.array([self.levels[str(use.levels)] for use in self._uses])

    @cached_property
    def _range_checks(self) -> dict[int, RangeCheck]:
        """By its place among the `sources`, a check against the range of all the users."""
        checks = {}
        for at, column in enumerate(self._input.sources):
            if ranges := [own for use in self._uses if (own := use.ranges[at])]:
                lows, highs = zip(*ranges, strict=True)
                checks[at] = RangeCheck(replace(column, usual_range=(min(lows), max(highs))))
        return checks

    @cached_property
    def _trend_ends(self) -> Floats:
        return np.array([use.trend_end for use in self._uses], float)

    @cached_property
    def user_array(self) -> Positions:
        """Its `users`."""
        return np.array(self.users)

    def read(self, X: SomeRows, counts: Positions) -> Floats:
        """Return what terms see of some rows, of which each user has so many in turn."""
        columns, wanted = self.columns
        table = conform(X, columns, self._model.named, wanted, keep_single=True)
        (values,) = read_inputs(table, [self._input])
        for at, usual in self._range_checks.items() if len(values) >= LEAST_BATCH else ():
            usual.check(table.values[at])
        if not np.isnan(self._trend_ends).all():
            ends = np.repeat(self._trend_ends, counts)
            if (is_later := values > ends).any():
                end = float(ends[is_later.argmax()])
                check_trend(replace(self._input, trend_end=end), values[ends == end])
        if not self._input.has_gaps and np.isnan(values).any():
            warn_of_missing(self._input)
        return self._recoded(values, counts) if len(self.levels) > 1 else values

    def _recoded(self, pooled: Floats, counts: Positions) -> Floats:
        """Return pooled codes as the rows' own models number their categories."""
        (keys, codes), categories = self._own_codes, self._pooled.categories
        rows = np.flatnonzero(pooled >= 0)
        known = pooled[rows].astype(np.intp)
        pairs = np.repeat(self._level_numbers, counts)[rows] * len(categories) + known
        found = keys[:-1].searchsorted(pairs)
        if (is_unseen := keys[found] != pairs).any():
            warn_of_unseen(self._input, categories[known[is_unseen.argmax()]])
        recoded = pooled.copy()
        recoded[rows] = np.where(is_unseen, UNSEEN, codes[found])
        return recoded


class TermTable:
    """Many models, ready to score.

    Parameters
    ----------
    models : sequence of Compiled
    parse : callable
        Gives the whole model at a position.
    """

    def __init__(self, models: Sequence[Compiled], parse: Callable[[int], Model]) -> None:
        self._models, self._parse = models, cache(parse)
        self._kernels: list[Any] = [None] * len(models)
        self._readings: list[_Reading] = []
        alike: dict[bytes, list[int]] = defaultdict(list)
        self._slots = [self._enter(at, model, alike) for at, model in enumerate(models)]
        members = defaultdict(list)
        for at, model in enumerate(models):
            members[model.head].append(at)
        self._heads = [(head_of(self._parse(own[0])), np.array(own)) for own in members.values()]

    def _enter(self, at: int, model: Compiled, alike: dict[bytes, list[int]]) -> list[int]:
        """Return the position in `_readings` of each of a model's inputs, adding any new one."""
        slots: list[int] = []
        for use in model.inputs:
            for slot in alike[use.digest]:
                if self._readings[slot].admit(at, use):
                    break
            else:
                alike[use.digest].append(slot := len(self._readings))
                self._readings.append(_Reading(lambda: self._parse(at), len(slots)))
                self._readings[slot].admit(at, use)
            slots.append(slot)
        return slots

    def specimens(self, among: Positions) -> list[Model]:
        """Return a model for each kind of output, with its classes, that some models give."""
        return [head.model for head, members in self._heads if np.isin(members, among).any()]

    def horizons(self, among: Positions) -> list[float | None]:
        """Return the time to which each of some models gives survival by default."""
        return [
            head.horizon(self._models[at].constants)
            for head, members in self._heads
            for at in np.intersect1d(members, among).tolist()
        ]

    def used_columns(self) -> list[Column]:
        """Return the columns that scoring reads, each as some model has it."""
        columns = [column for head, _ in self._heads for column in head.columns()]
        for reading in self._readings:
            own, wanted = reading.columns
            columns += [own[at] for at in wanted]
        return list({column.name: column for column in columns}.values())

    def score(
        self, X: SomeRows, chosen: Positions, times: Any
    ) -> Iterator[tuple[Positions, Outputs]]:
        """Yield for each kind of model some rows of `X`, and their outputs.

        Parameters
        ----------
        X : SomeRows
        chosen : ndarray
            The position of each row's model, or -1 for none.
        times : dict or None
            The times to which to give survival, by their outputs' names.
        """
        # NumPy sorts integers of up to 16 bits by radix, in a tenth of the time.
        narrow = (chosen + 1).astype(np.min_scalar_type(len(self._models)))
        order = np.argsort(narrow, kind="stable")
        ends = np.bincount(narrow, minlength=len(self._models) + 1).cumsum()
        counts = np.diff(ends)

        def rows_of(models: Positions) -> Positions:
            sizes = counts[models]
            shifts = ends[models] - (sizes.cumsum() - sizes)
            return order[np.repeat(shifts, sizes) + np.arange(sizes.sum())]

        values: list[Any] = [None] * len(self._readings)
        starts: list[Any] = [None] * len(self._readings)
        for slot in {slot for at in np.flatnonzero(counts).tolist() for slot in self._slots[at]}:
            reading = self._readings[slot]
            sizes = counts[users := reading.user_array]
            values[slot] = reading.read(X.take(rows_of(users)), sizes)
            firsts, has_rows = sizes.cumsum() - sizes, sizes > 0
            pairs = users[has_rows].tolist(), firsts[has_rows].tolist()
            starts[slot] = dict(zip(*pairs, strict=True))
        for head, members in self._heads:
            if len(members := members[counts[members] > 0]):
                sums = [
                    self._run(head, at, count, values, starts)
                    for at, count in zip(members.tolist(), counts[members].tolist(), strict=True)
                ]
                own = [self._models[at].constants for at in members.tolist()]
                rows, constants = rows_of(members), Constants(own, counts[members])
                yield rows, head.outputs(np.concatenate(sums), constants, X.take(rows), times)

    def _run(
        self, head: Head, at: int, count: int, values: list[Any], starts: list[dict[int, int]]
    ) -> Any:
        """Return the kernel's answer for one model's stretch of the values."""
        if self._kernels[at] is None:
            model = self._models[at]
            self._kernels[at] = (
                _core.Scorer(decode_terms(model)),
                np.array(model.start),
                np.array(model.weights),
            )
        scorer, start, weights = self._kernels[at]
        own = [
            values[slot][(first := starts[slot][at]) : first + count] for slot in self._slots[at]
        ]
        return head.run(scorer, (own, range(len(own)), count), start, weights)[0]


def _spellings(levels: Levels) -> dict[str, frozenset[tuple[str, str]]]:
    """Return, by what they mean, the texts that some categories match and the category of each."""
    forms = defaultdict(set)
    for text, category in (*((spell(own),) * 2 for own in levels.categories), *levels.aliases):
        forms[_meaning(text)].add((text, category))
    return {key: frozenset(own) for key, own in forms.items()}


_meaning = lru_cache(maxsize=2**16)(meaning)
