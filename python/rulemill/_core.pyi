from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Values: TypeAlias = _Floats | list[_Floats]
_Source: TypeAlias = tuple[_Values, Sequence[int], int]
_Relaxation: TypeAlias = tuple[_Floats, _Floats, _Floats, float, int]

__version__: str

class Scorer:
    def __init__(self, terms: Sequence[Any], n_columns: int) -> None: ...
    def sum(
        self, source: _Source, intercept: _Floats, weights: _Floats
    ) -> tuple[_Floats, list[int]]: ...
    def first(self, source: _Source) -> tuple[NDArray[np.int64], list[int]]: ...
    def cover(self, source: _Source) -> tuple[NDArray[np.uint64], list[int]]: ...

def widen(values: NDArray[np.float32]) -> _Floats: ...
def roundest(low: float, high: float) -> float: ...
def fit_neurorule(
    table: tuple[_Values, int],
    code: tuple[NDArray[np.uint64], Sequence[tuple[int, tuple[float, bool] | None]]],
    rows: tuple[NDArray[np.uintp], _Floats, int],
    settings: Any,
    progress: Callable[[float], Any] | None,
) -> dict[str, Any]: ...
def search(
    values: _Values, columns: Sequence[Any], response: Any, given: Sequence[Any], settings: Any
) -> tuple[list[Any], list[Any], _Relaxation]: ...
def refit(
    terms: Sequence[Any], signs: Sequence[float], response: Any, threads: int
) -> tuple[_Floats, list[tuple[float, float, list[float]]]]: ...
def alternate(
    terms: Sequence[Any], response: Any, constants: tuple[float, float, float, int], threads: int
) -> tuple[_Relaxation, list[tuple[float, float, list[float]]]]: ...
