"""What is kept of a run and of each key, and a mapping that loads the rest on demand."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import deepcopy
from typing import Any, Generic, NamedTuple, TypeVar

import rulemill
from rulemill.model import Model

T = TypeVar("T")
MOST_CACHED_PARTS = 20_000
"""How many terms, columns and categories a `ModelCache` holds, which is about 15 MB."""


class Settings(NamedTuple):
    """An unfitted estimator as data, which a saved batch can hold without scikit-learn."""

    name: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, estimator: Any) -> "Settings":
        """Describe one of rulemill's estimators, or one derived from it."""
        names = (kind.__name__ for kind in type(estimator).__mro__)
        name = next((name for name in names if name in rulemill.__all__), None)
        if name is None or not hasattr(estimator, "get_params"):
            raise TypeError(
                f"estimator must be rulemill's, such as SR4FitClassifier(), not {estimator!r}"
            )
        return cls(name, estimator.get_params(deep=False))

    def around(self, model: Any) -> Any:
        """Return a fitted estimator with these settings, whose `model_` is `model`."""
        estimator = getattr(rulemill, self.name)()
        known = {name: self.parameters[name] for name in vars(estimator).keys() & self.parameters}
        # A file does not say whether names of digits were text, and they seldom are.
        has_text_names = not all(column.name.isdigit() for column in model.columns)
        estimator.set_params(**deepcopy(known))._adopt(model, has_text_names)
        return estimator


class Entry(NamedTuple):
    """One key's outcome.

    Attributes
    ----------
    n_rows, n_terms : int
    held : estimator, bytes or str
        The fitted estimator, the content of its model's file, or the digest of that file in the
        output folder. None for a group that has the pooled model.
    reused : bool
        Whether an earlier run had fitted it.
    validation : tuple or None
        The number of folds, the cross-validated measures, and why there are none if so.
    settings : Settings or None
        Those that it was fitted with. Batches that were merged may differ in them.
    folder : Folder or None
        The output folder that holds its model.
    compiled : bytes or None
        What `compile_model` made of its model, if that is known.
    error : Exception or None
        Why a group has the pooled model, if its own fit failed.
    """

    n_rows: int
    n_terms: int
    held: Any
    reused: bool = False
    validation: Any = None
    settings: Any = None
    folder: Any = None
    compiled: bytes | None = None
    error: Exception | None = None


class ModelCache:
    """Parsed models, kept until there is no more room.

    Nothing is evicted. Reviews go through a batch in order, so evicting the oldest model would
    always drop the one that the next review needs first.
    """

    def __init__(self) -> None:
        self._models: dict[Hashable, Model] = {}
        self._room = MOST_CACHED_PARTS

    def get(self, key: Hashable, load: Callable[[], Model]) -> Model:
        """Return a key's model, from `load` unless it was kept."""
        if (model := self._models.get(key)) is None:
            model = load()
            size = len(model.rules) + sum(1 + len(own.categories) for own in model.columns)
            if size <= self._room:
                self._models[key], self._room = model, self._room - size
        return model


class LazyMapping(Mapping[Hashable, T], Generic[T]):
    """A read-only dict whose values are made at each look-up, and not kept."""

    def __init__(self, keys: Mapping[Hashable, Any], make: Callable[[Hashable], T]) -> None:
        self._keys, self._make = keys, make

    def __getitem__(self, key: Hashable) -> T:
        return self._make(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<{len(self):,} keys, loaded on demand>"
