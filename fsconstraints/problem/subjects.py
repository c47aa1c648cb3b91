"""What a query is about: one feature, or a group as a list of names or in the rule language."""

from __future__ import annotations

import re
from collections.abc import Iterable

from fsconstraints import dsl
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.result import Selection
from fsconstraints.dsl.build import Expression
from fsconstraints.explain.losses import Subject
from fsconstraints.problem.prepared import Prepared, names_in

_GROUP_MARKS = re.compile(r"""[{(\["'`/|&]""")


def subject_of(prepared: Prepared, given: object) -> Subject:
    """Find the feature or group that a query is about.

    A column's own name wins over a reading as a group. A group also holds the features that are
    derived from its members.
    """
    catalog = prepared.catalog
    if _is_column(prepared, given) or not isinstance(given, Iterable | Selection | Expression):
        number = prepared.feature(given)
        return Subject(catalog.names[number], frozenset([number]))
    if isinstance(given, str | Expression):
        name = str(given)
        if not isinstance(members := _bound(prepared, name), frozenset):
            raise Error(
                f"{name} is a family of groups. Ask about one group at a time, as in: "
                f"for names in problem.groups({name!r}).values()"
            )
    else:
        members = frozenset(map(prepared.feature, names_in(given)))
        name = f"{{{', '.join(catalog.in_table_order(members))}}}"
    if not members:
        raise Error(f"{name} holds no features, so there is nothing to ask about.")
    return Subject(name, catalog.users(members), is_group=True)


def groups_of(prepared: Prepared, given: object) -> dict[str, list[str]]:
    """The features of each group of a family. Anything else that a query takes is one group."""
    catalog = prepared.catalog
    if isinstance(given, str | Expression) and not _is_column(prepared, given):
        found = _bound(prepared, str(given))
        if not isinstance(found, frozenset):
            return {name: catalog.in_table_order(catalog.users(group)) for name, group in found}
    subject = subject_of(prepared, given)
    return {subject.name: catalog.in_table_order(subject.members)}


def _is_column(prepared: Prepared, given: object) -> bool:
    return str(given) in prepared.catalog.index or str(given) in prepared.facts.other_columns


def _bound(prepared: Prepared, text: str) -> dsl.Members | dsl.Family:
    try:
        return dsl.bind_groups(text, prepared.program, prepared.facts)
    except Error:
        if not _GROUP_MARKS.search(text) or suggest(text, prepared.catalog.names):
            prepared.feature(text)  # More likely a misspelt name, for which this is the error.
        raise
