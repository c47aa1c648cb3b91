"""A table, its target and its split, typed once for every quality, rule and model."""

from __future__ import annotations

import copy
import functools
import numbers
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.checks import is_whole, one_of, whole
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.pairwise import Block, Pairwise
from fsconstraints.core.text import listed
from fsconstraints.data import leaks, outcomes, screen
from fsconstraints.data.association import DIGITS, FEWEST_SHARED, METHODS, Association, Overlap
from fsconstraints.data.copies import find_copies
from fsconstraints.data.holdout import Columns, GivenHoldout, read_holdout, split_at, time_ranks
from fsconstraints.data.splits import Design, Split, hold_out, make_folds
from fsconstraints.data.summed_association import SummedAssociation, association_with
from fsconstraints.data.table import (
    Column,
    Table,
    Values,
    as_frame,
    as_series,
    encode,
    is_frame,
    is_gap,
    is_plain,
    kind_of,
    positions_of,
    type_column,
    type_frame,
)
from fsconstraints.data.target import Target, type_target
from fsconstraints.data.vif import Inflation, SummedInflation


class Dataset:
    """Features by number, a target, and the rows that may be used to learn it.

    `y`, `groups` and `time` are matched to the rows by position, or name a column of `X`.
    Rows without a target are dropped, and row numbers count the rows that remain.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        task: str | None = None,
        ignore: Iterable[Hashable] | str = (),
        groups: Any = None,
        time: Any = None,
        weights_column: object = None,
        holdout: Any = None,
        random_state: int = 0,
        n_jobs: int | None = -1,
    ) -> None:
        _check_options(random_state, n_jobs)
        self.random_state, self.n_jobs = int(random_state), int(n_jobs or 1)
        self.notices: list[str] = []
        self.other_columns: dict[str, str] = {}
        """The role of each column that is no feature, as in "it is ...": "the target"."""
        self._open(X)

        for name in [ignore] if isinstance(ignore, str | int) else ignore:
            self.other_columns[self._known(name, "ignore")] = "ignored"
        if weights_column is not None:
            self._series(weights_column, "the weights column")
        groups = None if groups is None else self._series(groups, "the groups column")
        time = None if time is None else self._series(time, "the time column")
        readers = self._readers() if isinstance(holdout, str) else {}
        self.holdout = read_holdout(holdout, readers, self._n_given, self._index, time)
        """The share of the rows to hold out, or the rows that the user chose."""
        given = self.holdout if isinstance(self.holdout, GivenHoldout) else None
        if given and given.column is not None:
            self.other_columns.setdefault(given.column, "the holdout column")
        self.target_names, self.target = self._read_target(y, task)
        self.target_name = ", ".join(self.target_names)
        if given and self.other_columns.get(given.column or "") == "the target":
            raise Error(f"{given.column} is the target, so it cannot mark the rows to hold out.")
        self.notices += filter(None, [self.target.doubt])
        self.task = self.target.task

        self.columns = tuple(name for name in self._position if name not in self.other_columns)
        self.names = tuple(sorted(self.columns))
        if not self.columns:
            raise Error("The table has no features. Add a column besides the target.")
        self.table, unusable = self._typed()
        identifiers = screen.identifiers(self.table, self.names, self.target, self._is_date)
        shared = [self.names[j] for j in identifiers if screen.repeats(self.table, j, self.target)]
        if shared and groups is None:
            self.notices.append(
                f"Rows share values of {listed(shared)}. If such rows belong together, give "
                "that column as the groups, so that no split parts them."
            )
        if dropped := np.count_nonzero(missing := np.isnan(self.target.values)):
            rows = "1 row has" if dropped == 1 else f"{dropped} rows have"
            self.notices.append(f"{rows} no target and will not be used.")
            known = np.flatnonzero(~missing)
            self.table, self.target = self.table.take(known), self.target.take(known)
        constants = screen.constants(self.table, np.arange(len(self.names))).tolist()
        reasons = dict.fromkeys(identifiers, "an identifier") | dict.fromkeys(constants, "constant")
        if given:  # A column that marks the split would be among these.
            table = self.table.take(np.flatnonzero(~given.held[self.positions]))
            alike = screen.constants(table, np.arange(len(self.names))) if table.n_rows > 1 else ()
            reasons = dict.fromkeys(map(int, alike), "constant in the training rows") | reasons
        self.left_out = dict(sorted((reasons | unusable).items()))

        self._given_design = Design(
            self.n_rows,
            self.target.strata,
            None if groups is None else _group_codes(self._in_view(groups)),
            None if time is None else time_ranks(self._in_view(time)),
        )
        self._make_design: Callable[[], Design] | None = None
        self.on_copies: tuple[str, ...] = ()
        """The notice of copied rows, once a split has found some."""
        self.train, self.test = self._split()
        """The rows to learn from, and the held-out rows (none without a holdout)."""
        self.all_train = self.train
        """All the training rows. In a partitioned table, `train` is only a sample of them."""
        self.sampling_weights: Floats | None = None
        """If that sample favours rare classes, a weight for each row that undoes this."""
        self._reset_caches()

    @property
    def n_rows(self) -> int:
        """How many rows have a target."""
        return self.table.n_rows

    @property
    def is_sampled(self) -> bool:
        """Whether `train` is only a sample of the training rows."""
        return len(self.train) < len(self.all_train)

    @property
    def positions(self) -> Ints:
        """Each row's position in the user's table, which also has the rows without a target."""
        return self._source_rows(np.arange(self.n_rows))

    @functools.cached_property
    def design(self) -> Design:
        """What a split must respect. Copied rows are looked for when the first split is made."""
        if self._make_design is not None:
            return self._make_design()
        design = self._given_design
        copies = find_copies(self.table.pick(self._usable.tolist()), self.target)
        if copies is None:
            return design
        if design.groups is not None and np.array_equal(design.groups, design.groups[copies]):
            return design
        n = np.count_nonzero(copies != np.arange(self.n_rows))
        rows = "1 row is a copy of another" if n == 1 else f"{n:,} rows are copies of others"
        self.on_copies = (f"{rows}. Copies stay on one side of every split.",)
        self.notices += self.on_copies
        return replace(design, copies=copies)

    @functools.cached_property
    def sole_predictors(self) -> Ints:
        """The features that alone predict the target almost perfectly."""
        times = self.target.times
        parts = self.target.each if times is None else [self.target, Target(times)]
        table = self.table
        if not table.in_memory:  # The sample spares several passes.
            table, parts = table.take(self.train), [part.take(self.train) for part in parts]
        found = [leaks.sole_predictors(table, self._usable, part) for part in parts]
        return np.unique(np.concatenate(found))

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes as text, in the order of their labels. There are none for regression."""
        labels = [] if self.target.classes is None else self.target.classes.tolist()
        if all(isinstance(label, numbers.Real) for label in labels):
            return tuple(str(label).removesuffix(".0") for label in sorted(labels))
        return tuple(sorted(map(str, labels)))

    def missing(self) -> Floats:
        """Each feature's share of missing values."""
        if is_gap not in self.derived:
            self.derived[is_gap] = self.table.count(is_gap, np.arange(len(self.names)), self.n_jobs)
        return np.asarray(self.derived[is_gap] / self.n_rows).round(DIGITS)

    def column_kinds(self, features: Numbers) -> list[tuple[str, Values]]:
        """Whether each feature is a "number", "date", "duration" or "category", with any labels."""
        dtypes = self._frame.dtypes.tolist()  # Taking each column out is slow in a wide table.
        kinds: list[tuple[str, Values]] = []
        for j in features:
            if self.table.levels[j]:
                kinds.append(("category", encode(self._column(self.names[j]))[1]))
            else:
                plain = is_plain(dtypes[self._position[self.names[j]]])
                kind = "number" if plain else kind_of(self._column(self.names[j]))
                kinds.append((kind, np.zeros(0)))
        return kinds

    def unread_columns(self) -> set[str]:
        """The columns that take no part and are too large to read whole, as for a digest."""
        return set()

    def column(self, name: str) -> Column:
        """Any column of the table as numbers or codes, whether or not it is a feature."""
        return type_column(self._in_view(self._column(self._known(name, "read"))))

    def corr(self, column: Hashable) -> Floats:
        """Each feature's absolute Pearson association with a column or the target."""
        name, table = str(column), self.table
        if name == self.target_name and name not in self.columns and self.target.several is None:
            table, other = table.take(self.all_train), self.target.take(self.all_train).column
        else:
            series = self._in_view(self._column(self._known(name, "correlate with")))
            if self.other_columns.get(name) == "the target":
                table, series = table.take(self.all_train), series.take(self.all_train)
            other = type_column(series)
        features, known = np.arange(len(self.names)), np.flatnonzero(~np.isnan(other.values))
        found = association_with(table, features, other, self.n_jobs, adjusted=True).round(DIGITS)
        paired = table if len(known) == table.n_rows else table.take(known)
        shared = len(known) - paired.count(is_gap, features, self.n_jobs)
        thin = shared < min(FEWEST_SHARED, table.n_rows)
        if names := [self.names[j] for j in self._usable[thin[self._usable]]]:
            self._add_notice(
                f"Gaps leave {listed(names)} under {FEWEST_SHARED} rows shared with {name}, "
                "so that correlation counts as 0."
            )
        return np.where(thin, 0.0, found)

    def association(self, method: str = "pearson") -> Pairwise:
        """How strongly each pair of features is associated, from 0 to 1, on all rows."""
        if one_of("correlation method", method, METHODS) not in self._associations:
            self._associations[method] = Pairwise(len(self.names), self._blocks_of(method))
        return self._associations[method]

    def overlap(self) -> Overlap | SummedAssociation:
        """What finds the pairs of features that share too few rows to be measured."""
        return Overlap(self.table) if self.table.is_dense else self._summed

    def vif(self, features: Numbers) -> float:
        """The largest variance inflation factor among these features, on all rows."""
        return self._inflation(features)

    def subset(self, rows: Numbers) -> Dataset:
        """The same features on these rows. A row that is given twice counts as a copy."""
        rows = np.asarray(rows, np.int64)
        part = copy.copy(self)
        part.table, part.target = self.table.take(rows), self.target.take(rows)
        part._make_design = functools.partial(self._design_of, rows)
        part.__dict__.pop("design", None)
        part.train = np.flatnonzero(np.isin(rows, self.train))
        part.all_train = part.train
        part.test = np.flatnonzero(np.isin(rows, self.test))
        part.notices = []
        part._reset_caches()
        return part

    def recoded(self, table: Table) -> Dataset:
        """The same rows and features with other values, for measuring their associations."""
        part = copy.copy(self)
        part.table = table
        part._reset_caches()
        return part

    @property
    def time_ranks(self) -> Ints | None:
        """Each row's place in time, if the rows have times."""
        return None if self._given_design.time is None else self.design.time

    def by_target(self) -> Iterator[Dataset]:
        """The same rows with each of several targets in turn, or else with the only one."""
        for target in self.target.each:
            part = copy.copy(self)
            part.target = target
            yield part

    def training(self) -> Dataset:
        """The training rows alone: all that a quality may see."""
        return self.subset(self.train) if len(self.train) < self.n_rows else self

    def folds(self, n: int, *, quiet: bool = False) -> list[Split]:
        """Cross-validation within the training rows. Fewer than `n` folds get a notice."""
        n = whole("The number of folds", n, 2)
        folds, reason = make_folds(self.design.take(self.train), n, self.random_state)
        if not folds:
            raise Error(f"The rows cannot be split into folds: {reason}.")
        if len(folds) < n and not quiet:
            self._add_notice(f"Using {len(folds)} folds instead of {n}: {reason}.")
        return [(self.train[train], self.train[test]) for train, test in folds]

    def weights(self, given: Any) -> Floats:
        """One sample weight for each row, from values or a column's name."""
        series = pd.to_numeric(self._in_view(self._series(given, "the weights column")), "coerce")
        weights: Floats = series.to_numpy(np.float64, na_value=np.nan)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise Error("Sample weights must be numbers from 0, with none missing and not all 0.")
        if self.target.events is not None and not weights[self.target.events].any():
            raise Error("Every event has a weight of 0, so there is nothing to predict.")
        return weights

    def original(self, names: Iterable[str], rows: Ints) -> Any:
        """These rows and columns with the user's labels and types, for the user's estimator."""
        positions = [self._position[name] for name in names]
        frame = self._frame.iloc[:, positions].take(self._source_rows(rows))
        return frame.to_numpy() if self._from_array else frame

    def original_target(self, rows: Ints) -> Any:
        """The target of these rows with the user's labels."""
        return self.target.labels(rows)

    def require_one_target(self, learner: str) -> None:
        """Refuse survival and several targets, for a learner that cannot predict them."""
        if self.target.is_compound:
            kind = "several targets" if self.target.events is None else "a survival target"
            raise Error(f"{learner} cannot learn {kind}. Give one column of classes or numbers.")

    def _read_target(self, y: Any, task: str | None) -> tuple[tuple[str, ...], Target]:
        """The target and its names. The columns that it comes from are no features."""
        given = outcomes.target_parts(y, self._position, self._n_given)
        parts, survival = [self._series(p, "the target") for p in given], outcomes.as_survival(y)
        if survival and isinstance(given[1], str) and parts[0].name == given[1]:
            raise Error(f"{given[1]} cannot be both the time and the event. Name two columns.")
        features = {n: read for n, read in self._readers().items() if n not in self.other_columns}
        if len(parts) == 1:
            name = "target" if parts[0].name is None else str(parts[0].name)
            in_table = parts[0].name is not None and name in features
            copies = [name] if in_table and leaks.is_copy(self._column(name), parts[0]) else []
            names, target = [name], type_target(parts[0], task)
        else:
            unnamed = ["time", "event"] if survival else [f"y{k}" for k in range(len(parts))]
            names = [
                str(n if p.name is None else p.name) for p, n in zip(parts, unnamed, strict=True)
            ]
            if survival is None:
                target = outcomes.several_targets(parts, names, task)
            else:
                target = outcomes.survival_target(parts[0], parts[1], survival.value, task)
            by_name = all(isinstance(part, str) for part in given)
            found = outcomes.source_columns(parts, bool(survival), {} if by_name else features)
            copies = list(dict.fromkeys(found))
        if copies:
            self.other_columns |= dict.fromkeys(copies, "the target")
            self.notices.append(f"Left out as a copy of the target: {listed(copies)}.")
        return tuple(names), target

    @property
    def _usable(self) -> Ints:
        return np.delete(np.arange(len(self.names)), list(self.left_out))

    def _design_of(self, rows: Ints) -> Design:
        design = self.design.take(rows)
        if design.copies is None and len(np.unique(rows)) < len(rows):
            return replace(design, copies=rows)
        return design

    def _open(self, X: Any) -> None:
        self._frame, self._from_array = as_frame(X), not is_frame(X)
        self._position = positions_of(self._frame)

    @property
    def _n_given(self) -> int:
        """How many rows the user's table has, with or without a target."""
        return len(self._frame)

    @property
    def _index(self) -> pd.Index | None:
        return self._frame.index

    def _typed(self) -> tuple[Table, dict[int, str]]:
        """The features of all rows, and the reason for each that could not be read."""
        return type_frame(self._frame, [self._position[name] for name in self.names]), {}

    def _blocks_of(self, method: str) -> Block:
        if self.table.is_dense:
            return Association(self.table, method, self.n_jobs)
        return self._summed

    def _readers(self) -> Columns:
        return {name: functools.partial(self._column, name) for name in self._position}

    def _column(self, name: str) -> pd.Series[Any]:
        return self._frame.iloc[:, self._position[name]]

    def _is_date(self, feature: int) -> bool:
        return kind_of(self._column(self.names[feature])) != "number"

    def _add_notice(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def _reset_caches(self) -> None:
        self._associations: dict[str, Pairwise] = {}
        self._inflation = (Inflation if self.table.in_memory else SummedInflation)(self.table)
        self._summed = SummedAssociation(self.table)
        self.derived: dict[object, Any] = {}
        """A cache of what has been summed over these rows."""

    def _source_rows(self, rows: Ints) -> Ints:
        return rows if self.table.rows is None else self.table.rows[rows]

    def _in_view(self, series: pd.Series[Any]) -> pd.Series[Any]:
        return series if self.table.rows is None else series.take(self.table.rows)

    def _known(self, label: object, purpose: str) -> str:
        if (name := str(label)) not in self._position:
            raise Error(f"There is no column {name!r} to {purpose}.{suggest(name, self._position)}")
        return name

    def _series(self, given: Any, role: str) -> pd.Series[Any]:
        if isinstance(given, str | numbers.Integral):
            name = self._known(given, f"use as {role}")
            self.other_columns[name] = role
            return self._column(name)
        if (series := as_series(given)) is None:
            raise Error(f"Give {role} as one value for each row, or as a column's name.")
        if len(series) != self._n_given:
            raise Error(
                f"The table has {self._n_given} rows but {role} has {len(series)}. "
                "Give one value for each row."
            )
        return series

    def _split(self) -> Split:
        if (holdout := self.holdout) is None:
            return np.arange(self.n_rows), np.zeros(0, np.int64)
        if isinstance(holdout, GivenHoldout):
            (train, test), told = split_at(self.design, holdout.held[self.positions], holdout.kind)
            self.notices += told
        else:
            train, test = hold_out(self.design, holdout, self.random_state)
        if not self.target.take(train).varies:
            raise Error("The holdout leaves one value of the target to learn from. Hold out less.")
        if self.task == "survival" and not self.target.take(test).varies:
            raise Error("The held-out rows have no event to test on. Hold out more, or none.")
        if isinstance(holdout, GivenHoldout) and not self.target.take(test).varies:
            raise Error(
                "The held-out rows all have the same value of the target, so they cannot test a "
                "set. Hold out more rows, or others."
            )
        if isinstance(holdout, float) and (unused := self.n_rows - len(train) - len(test)):
            both = self.design.groups is not None and self.design.time is not None
            aim = "both later and from other groups" if both else "no copies of training rows"
            self.notices.append(
                f"{unused} rows are neither learnt from nor held out, so that the held-out rows "
                f"are {aim}."
            )
        return train, test


def _check_options(seed: object, n_jobs: object) -> None:
    whole("The seed", seed, 0)
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise Error(f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}.")


def _group_codes(groups: pd.Series[Any]) -> Ints:
    codes = encode(groups)[0]
    if gaps := int((codes < 0).sum()):
        raise Error(f"The group is missing in {gaps} of the rows. Fill it in or drop those rows.")
    return codes
