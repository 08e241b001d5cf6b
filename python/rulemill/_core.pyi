from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Values: TypeAlias = _Floats | list[_Floats]
_Source: TypeAlias = tuple[_Values, Sequence[int], int]
_Condition: TypeAlias = tuple[int, bool, tuple[float, float], Sequence[bool] | None]
_Found: TypeAlias = list[tuple[Term, int | None]]
_Relaxation: TypeAlias = tuple[_Floats, _Floats, _Floats, float, int]
_Summaries: TypeAlias = list[tuple[float, float, float, list[float]]]
_Trace: TypeAlias = tuple[float, int, bool]

__all__ = [
    "LOSS_LINKS", "TUNING", "TUNING_OFF", "Scorer", "Term", "Warm", "__version__", "alternate",
    "canonical_order", "concordance", "decode", "find_key", "fit_neurorule",
    "fit_neurorule_as_published", "gross_errors", "refit", "roundest", "search", "single_cut",
    "summarize", "survey", "unpenalized", "widen",
]  # fmt: skip
__version__: str
LOSS_LINKS: dict[str, str]
TUNING: dict[str, float]
TUNING_OFF: dict[str, float]

@final
class Term:
    @staticmethod
    def rule(conditions: Sequence[_Condition]) -> Term: ...
    @staticmethod
    def linear(column: int, low: float, high: float, fill: float) -> Term: ...
    def parts(self) -> tuple[str, tuple[Any, ...]]: ...

@final
class Scorer:
    def __new__(cls, terms: Sequence[Term]) -> Self: ...
    def sum(
        self, source: _Source, intercept: _Floats, weights: _Floats
    ) -> tuple[_Floats, list[int]]: ...
    def values(self, source: _Source) -> tuple[_Floats, list[int]]: ...
    def first(self, source: _Source) -> tuple[NDArray[np.int64], list[int]]: ...
    def cover(self, source: _Source) -> tuple[NDArray[np.uint64], list[int]]: ...

@final
class Warm:
    def without_terms(self) -> Warm: ...

def decode(levels: Sequence[float], codes: NDArray[np.signedinteger]) -> NDArray[np.float32]: ...
def widen(values: NDArray[np.float32]) -> _Floats: ...
def single_cut(cut: float) -> float: ...
def survey(
    values: _Values, positions: Sequence[int]
) -> list[tuple[list[float], tuple[float, float] | None]]: ...
def canonical_order(values: _Values, tiebreaks: _Values, threads: int) -> NDArray[np.uint32]: ...
def gross_errors(
    values: _Values, are_ordered: Sequence[bool], target: _Floats, ratio: float
) -> list[int]: ...
def find_key(
    values: _Values, kinds: Sequence[str], target: _Floats, order: NDArray[np.uint32]
) -> int | None: ...
def roundest(low: float, high: float) -> float: ...
def fit_neurorule(
    values: _Values,
    usable: Sequence[tuple[int, int | None, Sequence[float] | None, list[list[float]] | None]],
    groups: tuple[NDArray[np.uint32], int | None] | None,
    rows: tuple[NDArray[np.uintp], _Floats, int],
    settings: object,
    progress: Callable[[float], Any] | None,
) -> tuple[dict[str, Any], list[tuple[int, tuple[float | None, list[int], bool]]]]: ...
def fit_neurorule_as_published(
    values: _Values,
    code: tuple[NDArray[np.uint64], Sequence[tuple[int, bool]]],
    rows: tuple[NDArray[np.uintp], _Floats, int],
    settings: object,
    floor: float,
    progress: Callable[[float], Any] | None,
) -> tuple[dict[str, Any], list[int]]: ...
def search(
    values: _Values,
    inputs: Sequence[object],
    response: object,
    given: Sequence[object],
    settings: object,
    warm: Warm | None,
    rows: Any,
) -> tuple[
    _Found, tuple[list[float], float] | None, _Trace | None, _Found, _Relaxation, Warm, float
]: ...
def refit(
    values: _Values,
    terms: Sequence[Term],
    signs: Sequence[float],
    response: object,
    settings: object,
) -> tuple[_Floats, float, _Summaries]: ...
def summarize(
    values: _Values, terms: Sequence[Term], response: object, settings: object
) -> _Summaries: ...
def alternate(
    values: _Values, terms: Sequence[Term], response: object, settings: object
) -> tuple[_Relaxation, _Trace, _Summaries]: ...
def unpenalized(
    values: _Values, terms: Sequence[Term], response: object, clusters: NDArray[np.uintp]
) -> tuple[list[_Floats], _Summaries]: ...
def concordance(times: _Floats, risks: _Floats, weights: _Floats) -> float: ...
