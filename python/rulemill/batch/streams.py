"""The jobs of `fit_many` for a table that is read a block at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa
from sklearn.base import is_classifier

from rulemill.batch.jobs import POOL, Arguments, Job, Layout, Pooled, plan_jobs
from rulemill.errors import held_warnings, warn
from rulemill.files.target import known_outcomes, tell_left_out, with_known_outcomes
from rulemill.stream.blocks import Blocks
from rulemill.stream.groups import Census, Glance, in_parts
from rulemill.stream.sample import Roles, read_stream
from rulemill.stream.sources import open_stream

Results: TypeAlias = dict[Hashable, Any]
Run: TypeAlias = Callable[..., Results]
"""Takes jobs and their number, and the keywords `n_jobs` and `progress`."""


def plan_stream(
    data: Any, layout: Layout, estimator: Any, pool_below: int | None
) -> Callable[[Run], Results]:
    """Open a stream, and return what runs its jobs with a few groups in memory at a time."""
    if not layout.targets:
        raise TypeError("fit_many reads this data in blocks, so it needs target=")
    if pool_below is not None and not layout.by:
        raise ValueError("pool_below needs by=, the columns whose groups may be too small")
    return partial(
        _run_all, open_stream(data, layout.special), _Planner(layout, estimator, pool_below)
    )


def _run_all(blocks: Blocks, planner: "_Planner", run: Run) -> Results:
    layout = planner.layout
    if not blocks.is_remote and (table := blocks.whole()) is not None:
        return run(*planner.in_memory(blocks, table))
    if not layout.by:
        return run(planner.of_all(blocks, POOL), len(layout.targets))
    if outcomes := planner.outcomes:
        glance = Glance.at(blocks, outcomes)
        tell_left_out(glance.n_rows - glance.n_known, glance.n_rows, outcomes)
    census, results = Census.of(blocks, layout.by), {}
    if planner.pool_below is not None:
        results = run(planner.of_all(blocks, POOL), len(layout.targets))
    if blocks.is_remote:
        results |= _run_on_workers(blocks, census, planner, run)
    else:
        results |= run(planner.of_groups(blocks, census), len(census.keys) * len(layout.targets))
    keys = (layout.key(group, name) for group in (POOL, *census.keys) for name in layout.targets)
    return {key: results[key] for key in keys if key in results} | results


def _run_on_workers(blocks: Any, census: Census, planner: "_Planner", run: Run) -> Results:
    results: Results = {}
    warnings: dict[str, Warning] = {}
    for own, held in blocks.each_share(partial(_run_share, planner, run), census):
        results |= own
        warnings |= {getattr(warning, "topic", str(warning)): warning for warning in held}
    for warning in warnings.values():
        warn(warning)
    return results


def _run_share(planner: "_Planner", run: Run, share: Blocks) -> tuple[Results, list[Warning]]:
    """Fit the groups of one partition, on the worker that has it."""
    if not any(map(len, share.tables(planner.layout.by))):
        return {}, []
    with held_warnings() as held:
        jobs = planner.of_groups(share, Census.of(share, planner.layout.by))
        return run(jobs, None, n_jobs=1, progress=False), held


@dataclass(frozen=True)
class _Planner:
    layout: Layout
    estimator: Any
    pool_below: int | None

    @property
    def outcomes(self) -> Sequence[str]:
        """The columns that a row must have. Of a list of targets, each has its own rows."""
        layout = self.layout
        return () if layout.keyed_by_target else [*layout.targets, *filter(None, [layout.event])]

    def of_groups(self, blocks: Blocks, census: Census) -> Iterator[Job]:
        """Yield the jobs of each group, and no pooled one."""
        layout = self.layout
        pools = {*map(layout.pool_key, layout.targets)}
        for part, groups in in_parts(blocks, census):
            group, size = census.keys[groups[0]], int(census.sizes[groups[0]])
            if (table := part.whole()) is not None:
                table = known_outcomes(table, self.outcomes) if self.outcomes else table
                jobs = self.in_memory(part, table)[0] if len(table) else ()
                yield from (job for job in jobs if job[0] not in pools)
            elif size < (self.pool_below or 0):
                yield from ((layout.key(group, target), Pooled(size)) for target in layout.targets)
            else:
                yield from self.of_all(part, group)

    def of_all(self, blocks: Blocks, group: Hashable) -> Iterator[Job]:
        """Yield a job for each target on all the rows, or on a sample that stands for them."""
        layout = self.layout
        for target in layout.targets:
            others = layout.weights, layout.event, layout.groups, layout.time
            roles = Roles(target, is_classifier(self.estimator), *others)
            given: Arguments | Exception
            try:
                # The rows without an outcome have been counted, over all the groups.
                with held_warnings() if layout.by and self.outcomes else nullcontext():
                    rows = read_stream(blocks.without({*layout.special} - {*roles.names}), roles)
                given = Arguments(*rows)
            except (ValueError, TypeError) as error:
                given = error.with_traceback(None)
            yield layout.key(group, target), given

    def in_memory(self, blocks: Blocks, table: pa.Table) -> tuple[Iterator[Job], int | None]:
        """Return the jobs of some rows, as for a frame, and their number."""
        table = with_known_outcomes(table, self.outcomes) if self.outcomes else table
        return plan_jobs(blocks.to_columns(table), self.layout, self.estimator, self.pool_below)
