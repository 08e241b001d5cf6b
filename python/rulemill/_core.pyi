from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Values: TypeAlias = _Floats | list[_Floats]
_Source: TypeAlias = tuple[_Values, Sequence[int | tuple[str, int, int]], int]
_Term: TypeAlias = Sequence[tuple[str, int, tuple[Any, ...]]]
_Summary: TypeAlias = tuple[float, float, float, list[float]]
_Notes: TypeAlias = list[tuple[str, int | None, list[float]]]

__all__ = [
    "AMOUNT_SHARES",
    "BEDSIDE_TERMS",
    "CANDIDATES_PER_TERM",
    "CLASS_NOISE",
    "CLASS_SHARES",
    "CREDIT_TERMS",
    "DOMINANT_SHARE",
    "FALSE_DISCOVERY_RATE",
    "FULL_SHARE",
    "INPUT_SHARES",
    "LEAST_EFFECT",
    "LINEAR_SPREAD",
    "LOSS_LINKS",
    "MERGED_Z",
    "MOST_ADDED_ROWS",
    "MOST_FULL",
    "MOST_PASSES",
    "MOST_SCREENED",
    "MOST_TERMS",
    "MOST_VALUES",
    "NARROWEST_TAIL",
    "NEURORULE_TUNING",
    "SCREENED_FROM",
    "SCREENING_ROUNDS",
    "SETTLED_STEP",
    "SURE",
    "SURVEYED_ROWS",
    "TUNING",
    "USUAL_CANDIDATES",
    "WANTED_RECALL",
    "WIDEST_TAIL",
    "Pool",
    "Refusal",
    "Scorer",
    "__version__",
    "concordance",
    "conjoin",
    "decode",
    "derivatives",
    "derive",
    "distinct_values",
    "fit",
    "fit_neurorule",
    "fit_neurorule_as_published",
    "inspect",
    "kaplan_meier",
    "kept_targets",
    "notes_for",
    "null_residuals",
    "pair_sums",
    "printed",
    "roundest",
    "single_cut",
    "solve",
    "summaries",
    "survey",
    "unpenalized",
    "widen",
]  # fmt: skip
__version__: str
LOSS_LINKS: dict[str, str]

# Each is explained in a tuning.rs.
TUNING: dict[str, tuple[float, float]]
NEURORULE_TUNING: dict[str, tuple[float, float]]
AMOUNT_SHARES: tuple[float, float]
BEDSIDE_TERMS: int
CANDIDATES_PER_TERM: int
CLASS_NOISE: float
CLASS_SHARES: tuple[float, float]
CREDIT_TERMS: int
DOMINANT_SHARE: float
FALSE_DISCOVERY_RATE: float
FULL_SHARE: float
INPUT_SHARES: tuple[float, float]
LEAST_EFFECT: float
LINEAR_SPREAD: float
MERGED_Z: float
MOST_ADDED_ROWS: int
MOST_FULL: int
MOST_PASSES: int
MOST_SCREENED: int
MOST_TERMS: int
MOST_VALUES: int
NARROWEST_TAIL: int
SCREENED_FROM: int
SCREENING_ROUNDS: int
SETTLED_STEP: float
SURE: float
SURVEYED_ROWS: int
USUAL_CANDIDATES: tuple[int, int]
WANTED_RECALL: float
WIDEST_TAIL: float

class Refusal(ValueError): ...

@final
class Scorer:
    def __new__(cls, terms: Sequence[_Term]) -> Self: ...
    def sum(
        self, source: _Source, intercept: _Floats, weights: _Floats
    ) -> tuple[_Floats, list[int]]: ...
    def values(self, source: _Source) -> tuple[_Floats, list[int]]: ...
    def reasons(self, source: Any, plan: Any, ranks: int) -> tuple[Any, list[int]]: ...
    def first(self, source: _Source) -> tuple[NDArray[np.int64], list[int]]: ...
    def cover(self, source: _Source) -> tuple[NDArray[np.uint64], list[int]]: ...

@final
class Pool:
    def __new__(cls, threads: int) -> Self: ...
    def submit(self, ticket: int, problem: object, settings: object) -> None: ...
    def finished(self, seconds: float) -> list[tuple[int, dict[str, Any] | Exception]]: ...
    def stop(self) -> None: ...

def decode(levels: Sequence[float], codes: NDArray[np.signedinteger]) -> NDArray[np.float32]: ...
def widen(values: NDArray[np.float32]) -> _Floats: ...
def single_cut(cut: float) -> float: ...
def survey(
    values: _Values, positions: Sequence[int]
) -> list[tuple[list[float], tuple[float, float] | None]]: ...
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
def conjoin(factors: _Term) -> list[tuple[str, int, tuple[Any, ...]]] | None: ...
def derive(symbol: str, first: _Floats, second: _Floats) -> _Floats: ...
def inspect(
    data: object,
) -> tuple[NDArray[np.uint32], NDArray[np.uint32] | None, list[bool], _Notes]: ...
def notes_for(data: object, inputs: Sequence[int]) -> _Notes: ...
def fit(problem: object, settings: Sequence[object]) -> list[dict[str, Any]]: ...
def null_residuals(response: object) -> tuple[_Floats | None, list[_Floats]]: ...
def unpenalized(
    values: _Values, terms: Sequence[_Term], response: object, clusters: NDArray[np.uintp]
) -> list[_Floats]: ...
def derivatives(scores: _Values, response: object) -> tuple[float, list[_Floats]]: ...
def summaries(
    values: _Values, terms: Sequence[_Term], response: object
) -> list[tuple[_Summary, float]]: ...
def solve(
    features: _Values,
    response: object,
    priors: Sequence[tuple[float, float]],
    start_and_centre: tuple[Sequence[float], Sequence[float]],
    tolerance: float,
    threads: int,
) -> _Floats: ...
def kept_targets(problem: object, settings: object) -> tuple[float, float]: ...
def printed(
    problem: object,
    settings: object,
    intercept: Sequence[float],
    summaries: Sequence[_Summary],
    noise: float,
) -> dict[str, Any]: ...
def distinct_values(
    subjects: Sequence[tuple[Any, ...]], chosen: NDArray[np.int32]
) -> list[_Floats]: ...
def pair_sums(times: _Floats, risks: _Floats, weights: _Floats) -> list[_Floats]: ...
def concordance(times: _Floats, risks: _Floats, weights: _Floats) -> float: ...
def kaplan_meier(times: _Floats, weights: _Floats, at: Sequence[float]) -> list[float]: ...
