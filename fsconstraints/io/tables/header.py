"""Which of a table's first rows name its columns, and the names that they give."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise, zip_longest

from fsconstraints.io.tables.cells import CURRENCY_SIGNS, NO_NUMBER, TRUTH, is_number, tidy
from fsconstraints.io.tables.dates import is_date

Row = list[str]


def fold(name: str) -> str:
    """What is left of a name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def names_target(row: Row, target: str | None) -> bool:
    return target is not None and len(row) > 1 and fold(target) in map(fold, row)


def first_full_row(head: Sequence[Row], target: str | None) -> int:
    """Return the position of the likely header, below any titles and export details.

    Those are recognised by filling at most half of the table's width.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    if head[-1][0].strip():  # The corner above row labels is often empty.
        filled = [count + (not row[0].strip()) for count, row in zip(filled, head, strict=True)]
    wide = [i for i, count in enumerate(filled) if 2 * count > max(filled)]
    named = next((i for i in wide if names_target(head[i], target)), None)
    if named is not None:
        return named
    top = wide[0]
    if top + 1 < len(head) and filled[top + 1] > filled[top] + 1:
        is_text = not any(map(is_number, head[top + 1]))
        return top + is_text  # A sparse row of group names above the column names.
    return top


def first_row_of_values(head: Sequence[Row]) -> int:
    """Where a table without a header starts. Only a row that is one text alone is a title."""
    filled = ([cell for cell in row if cell.strip()] for row in head)
    return next((i for i, row in enumerate(filled) if len(row) > 1 or any(map(_is_value, row))), 0)


def header_of(head: Sequence[Row], last: int, width: int) -> tuple[int, Row]:
    """The header's last row, which is the given one or later, and a name for each column.

    Under a row of group names, a column without a name takes the one above it, and names that
    repeat get their group's name in front.
    """
    names = _names(head[last], width)
    if last and _are_groups(above := _names(head[last - 1], width), names, head[last + 1 :]):
        is_detail = any(cell.endswith(":") or is_date(cell) for cell in above)
        names = _joined(above, names) if sum(map(bool, above)) > 1 and not is_detail else names
    while last + 2 < len(head):
        lower = _names(head[last + 1], width)
        if not _are_groups(names, lower, head[last + 2 :]):
            break
        last, names = last + 1, _joined(names, lower)
    return last, names


def is_data(row: Row, below: Sequence[Row], target: str | None) -> bool:
    """Whether a supposed header looks like the rows below it, and so is a row of values."""
    below = [other for other in below if other != row]
    numbers: list[tuple[float, list[float]]] = []
    words = recurring = values = foreign = 0
    for name, cells in zip(row[:200], zip(*below, strict=False), strict=False):
        column = [cell.strip() for cell in cells if _is_filled(cell)]
        if not column or not _is_filled(name):
            continue
        if _is_value(name) != (2 * sum(map(_is_value, column)) > len(column)):
            return False
        if is_number(name):
            numbers.append((_size(name), [_size(cell) for cell in column if is_number(cell)]))
        elif _is_value(name) or (name.strip().casefold() in TRUTH and name.strip() in column):
            if is_date(name.strip()) != is_date(column[0]) or is_number(column[0]):
                return False
            values += 1
        elif name.strip() in column:
            words, recurring = words + 1, recurring + 1
        elif target and fold(name) == fold(target) and len(column) >= 10:
            return False
        else:  # Above a few categories that all recur, another word is their name.
            words += 1
            foreign += len(column) >= 10 and min(Counter(column).values()) > 2
    if not numbers:
        return values > 0 or (recurring > 1 and 2 * recurring > words)
    is_asked_for = names_target(row, target) and is_number(target or "")
    return recurring > 0 or values > 0 or not _are_names(numbers, foreign > 0 or is_asked_for)


def _are_names(numbers: Sequence[tuple[float, list[float]]], is_likely: bool) -> bool:
    """Whether these numbers are column names, such as positions, years or wavelengths.

    They are if they run in order, or are unlike the numbers below them. If the rest of the row
    makes a header likely, fewer numbers in order are enough.
    """
    names = [name for name, _ in numbers]
    ordered = all(a < b for a, b in pairwise(names)) or all(a > b for a, b in pairwise(names))
    unlike = sum(_is_unlike(name, column) for name, column in numbers)
    if 2 * unlike > len(names) and (ordered or len(numbers[0][1]) >= 10):
        return True
    first = int(names[0] == 1 and len(names) > 4)
    counts_up = len(names) > 1 and names == list(range(first, first + len(names)))
    return counts_up or (ordered and len(names) > (2 if is_likely else 7))


def _is_unlike(name: float, column: list[float]) -> bool:
    if name.is_integer() and len(column) > 2 and not any(map(float.is_integer, column)):
        return True
    if _is_year(name) and not all(map(_is_year, column)):
        return True
    return abs(name) > 3 * max(map(abs, column), default=0) + 1


def _is_year(number: float) -> bool:
    return number.is_integer() and 1900 <= number <= 2100


def _size(number: str) -> float:
    """Roughly the value, whichever decimal mark the number has."""
    *whole, last = re.split("[.,]", re.sub("[ ']", "", number))
    return float(f"{''.join(whole)}.{last}" if whole else last)


def _is_filled(cell: str) -> bool:
    return cell.strip().casefold() not in NO_NUMBER


def _is_value(cell: str) -> bool:
    return is_number(cell.strip(f"{CURRENCY_SIGNS}% ")) or is_date(cell.strip())


def _are_groups(upper: Row, lower: Row, below: Sequence[Row]) -> bool:
    """Whether `upper` has names that span several columns, which `lower` tells apart."""
    if len(upper) != len(lower):
        return False
    groups = _groups(upper)
    spanned = [j for j in range(1, len(upper)) if groups[j] and groups[j] == groups[j - 1]]
    told_apart = any(lower[j] and lower[j - 1] and lower[j] != lower[j - 1] for j in spanned)
    if not (told_apart or upper == lower):
        return False
    columns = zip(upper, lower, zip_longest(*below[:10], fillvalue=""), strict=False)
    numeric = [(up, low) for up, low, cells in columns if any(map(_is_value, cells))]
    if any(up == low and _is_filled(low) and not _is_value(low) for up, low in numeric):
        return True  # A name that is merged downwards.
    if any(map(_is_value, lower)):
        beside = [(up, low) for up, low in zip(upper, lower, strict=True) if not _is_value(low)]
        return any(up and up == low for up, low in beside)
    return any(_is_filled(low) for _, low in numeric) or any(
        up and up == low for up, low in zip(upper, lower, strict=True)
    )


def _groups(upper: Row) -> Row:
    """For each column, the nearest name above it or to the left."""
    return list(accumulate(upper, lambda left, name: name or left, initial=""))[1:]


def _joined(upper: Row, lower: Row) -> Row:
    """Merge two rows of names. A repeated name gets its group's name in front."""
    groups, counts = _groups(upper), Counter(lower)
    return [
        f"{group} {low}".strip() if low and counts[low] > 1 and group != low else low or up
        for group, up, low in zip(groups, upper, lower, strict=True)
    ]


def _names(header: Row, width: int) -> Row:
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else tidy(name) for name in header]
    while len(names) > width and not names[-1]:
        names.pop()
    return names + [""] * (width - len(names))
