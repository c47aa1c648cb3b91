"""What the cells of a text column mean: numbers, dates, yes or no, or categories."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsconstraints.core.errors import Error
from fsconstraints.io.tables.dates import (
    LOCAL_DATE,
    PLAIN_DATE,
    are_codes,
    century_of,
    day_order,
    with_century,
)

EMPTY = frozenset({"", "?", "n/a", "#n/a", "<na>", "nan", "null"})
"""Texts that mark a missing value in every column, in any letter case."""
NO_NUMBER = EMPTY | {"na", "n.a.", "none", "nat", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"}
"""Texts that mark a missing number, date or boolean. In a text column, only `EMPTY` does."""

_FEW_LEVELS = 12
TRUTH = {"yes": True, "no": False, "true": True, "false": False}
_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{group} '])\d{{3}}(?:\1\d{{3}})*)(?:[{point}]\d*)?"
        rf"|[{point}]\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?",
        re.ASCII | re.IGNORECASE,
    )
    for point, group in (".,", ",.")
}
CURRENCY_SIGNS = "$€£¥₹"
_CURRENCY = re.compile(f"[{CURRENCY_SIGNS}]")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_NO_LABEL = NO_NUMBER - {"none", "nat"}
LARGEST_EXACT = 2**53
_BARE = re.compile(r"(-?(0|[1-9]\d{0,14})(\.\d+)?(e[+-]?\d+)?)?", re.ASCII)


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values. None means that the values have to show it."""

    decimal: str | None = None
    day_first: bool | None = None
    missing: frozenset[str] = frozenset()
    centuries: Mapping[str, int] | None = field(default_factory=dict)
    """For a column with two-digit years, the first of the hundred years that they stand for.

    None in a stored model that was trained on such years as pandas reads them.
    """

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Spelling:
        words = frozenset(map(str, stored.get("missing") or ()))
        centuries: dict[str, int] | None = None if stored else {}
        if "centuries" in stored:
            centuries = {name: int(year) for name, year in dict(stored["centuries"]).items()}
        return cls(stored.get("decimal"), stored.get("day_first"), words, centuries)

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return {
            "decimal": self.decimal,
            "day_first": self.day_first,
            "missing": sorted(self.missing),
        } | ({} if self.centuries is None else {"centuries": dict(self.centuries)})

    def or_else(self, other: Spelling) -> Spelling:
        """Fill in what this spelling leaves open from another.

        Parameters
        ----------
        other : Spelling

        Returns
        -------
        Spelling
        """
        day_first = other.day_first if self.day_first is None else self.day_first
        missing, centuries = self.missing | other.missing, None
        if self.centuries is not None and other.centuries is not None:
            centuries = {**other.centuries, **self.centuries}
        return Spelling(self.decimal or other.decimal, day_first, missing, centuries)


@dataclass(frozen=True)
class TextColumn:
    """A column as its distinct texts and a code for each row, so each text is read only once."""

    name: str
    texts: list[str]
    codes: NDArray[np.intp]
    lines: NDArray[np.intp]

    @classmethod
    def of(cls, name: str, cells: Any, lines: NDArray[np.intp], spelling: Spelling) -> TextColumn:
        codes, distinct = pd.factorize(cells)
        texts = [tidy(text) for text in distinct.tolist()]
        texts = ["" if t.casefold() in EMPTY or t in spelling.missing else t for t in texts]
        return cls(name, texts, codes, lines)

    def take(self, rows: NDArray[np.intp]) -> TextColumn:
        codes, used = pd.factorize(self.codes[rows])
        return TextColumn(self.name, [self.texts[code] for code in used], codes, self.lines[rows])

    @property
    def filled(self) -> list[str]:
        """The texts that could not stand for a missing number, in order of appearance."""
        return [text for text in dict.fromkeys(self.texts) if text.casefold() not in NO_NUMBER]

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for text, count in zip(self.texts, np.bincount(self.codes).tolist(), strict=True):
            counts[text] += count
        return counts

    def place(self, text: str) -> str:
        """Return the start of a message, which says where this text first occurs."""
        line = self.lines[np.argmax(self.codes == self.texts.index(text))]
        return f"Line {line} has {text[:40]!r} in the column {self.name!r}"

    def spread(self, values: Sequence[object], dtype: Any = None) -> Any:
        """One value for each row, from one for each text."""
        return pd.array(values, dtype=dtype).take(self.codes)

    def as_text(self) -> Any:
        return pd.Index([text or None for text in self.texts]).array.take(self.codes)


def tidy(text: str) -> str:
    """Normalise the text's accents, and strip spaces of any kind from its ends."""
    return unicodedata.normalize("NFC", text).strip(" \t\n\xa0\u202f\u3000\u200b\ufeff")


def is_number(text: str) -> bool:
    """Whether the text is a bare number, with either decimal mark."""
    return bool(_NUMBER["."].fullmatch(text := text.strip()) or _NUMBER[","].fullmatch(text))


def whole_numbers(values: Any) -> Any:
    """Convert floats to integers if they are all whole, and so have no gaps."""
    if values.dtype.kind != "f" or not len(values) or not values[0].is_integer():
        return values
    exact = np.all(np.abs(values) <= LARGEST_EXACT) and np.all(values == np.rint(values))
    return values.astype(np.int64) if exact else values


def numpy_typed(values: Any) -> Any:
    """Convert booleans and whole numbers to NumPy's own types, if they have no gaps."""
    if not isinstance(values, np.ndarray) and values.dtype.kind in "bi" and not values.isna().any():
        return values.to_numpy(values.dtype.numpy_dtype)
    return whole_numbers(values)


def lossless_values(column: TextColumn) -> Any:
    """Return the column as numbers if that loses nothing. With `007` or `5%` it stays text."""
    if any(column.texts) and all(map(_BARE.fullmatch, column.texts)):
        return np.array([float(text or "nan") for text in column.texts])[column.codes]
    return column.as_text()


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most cells show, or None. A cell like `1,234` shows none."""
    votes = 0
    for cell in map(str.strip, cells):
        votes += bool(_NUMBER["."].fullmatch(cell)) - bool(_NUMBER[","].fullmatch(cell))
    return None if votes == 0 else "." if votes > 0 else ","


def data_values(
    column: TextColumn, spelling: Spelling, notices: list[str], fixed_kinds: bool = False
) -> Any:
    """The column as numbers, dates, booleans or text. A mix of kinds is refused.

    With `fixed_kinds`, the column cannot become a category, so no message speaks of that.
    """
    filled = column.filled
    if not filled and len(set(column.texts) - {""}) < 2:
        return np.full(len(column.codes), np.nan)
    if filled and all(text.casefold() in TRUTH for text in filled):
        return column.spread([TRUTH.get(text.casefold()) for text in column.texts], "boolean")
    numbers = _numbers(column, spelling)
    if numbers and len(numbers) == len(filled):
        _check_percent(column, numbers)
        return _exactly(column, numbers, notices)
    dates = _dates(column, spelling, notices)
    if dates and len(dates) == len(filled):
        return column.spread([dates.get(text) for text in column.texts], "datetime64[us]")
    for kind, parsed in (("numbers", numbers), ("dates", dates)):
        if stray := _stray(column, parsed):
            mixed = f"{column.place(stray)}, which otherwise holds {kind}."
            if len(filled) > _FEW_LEVELS or column.counts()[stray] == 1:
                as_category = "" if fixed_kinds else ", or the column to --categorical"
                raise Error(
                    f"{mixed} Correct the cell, or delete the line if it holds units or totals. "
                    f"Or pass the word to --missing{as_category}."
                )
            notices.append(mixed if fixed_kinds else f"{mixed} The column is read as categories.")
    notices.extend(_look_alikes(column))
    return column.as_text()


def numbers_in(column: TextColumn, spelling: Spelling) -> Any:
    """The numbers of a column that mostly holds numbers, with gaps for its words. Else None."""
    numbers = _numbers(column, replace(spelling, decimal=spelling.decimal or "."))
    values = _floats(column, numbers)
    return values if 2 * np.isfinite(values).sum() >= len(values) else None


def as_labels(column: TextColumn, notices: list[str]) -> TextColumn:
    """The target's column, in which `NA` and the like mark a row without a label."""
    words = set(column.texts) - {""}
    marks = {text for text in words if text.casefold() in _NO_LABEL}
    classes = words - marks
    if len(classes) < 2 or any("+" in text for text in classes):
        marks = {text for text in marks if text[0].isalpha() or text == "."}
    if not marks or not classes:
        return column
    place = column.place(min(marks))
    if marks == {"NA"} and all(re.fullmatch("[A-Z]{2}", text) for text in classes):
        notices.append(f"{place}. It is read as a class. If it marks a gap, pass --missing NA.")
        return column
    notices.append(
        f"{place}. Such rows have no target. If it is a class, pass the column to --categorical."
    )
    return replace(column, texts=["" if text in marks else text for text in column.texts])


def _floats(column: TextColumn, numbers: Mapping[str, str]) -> Any:
    return np.array([float(numbers.get(text, "nan")) for text in column.texts])[column.codes]


def _exactly(column: TextColumn, numbers: Mapping[str, str], notices: list[str]) -> Any:
    """Return the numbers as floats or, where those would lose digits, as integers or text."""
    values = _floats(column, numbers)
    if np.nanmax(np.abs(values)) < LARGEST_EXACT:
        return values
    if not all(re.fullmatch(r"[+-]?\d{1,300}", number) for number in numbers.values()):
        return values
    integers = {text: int(number) for text, number in numbers.items()}
    if max(map(abs, integers.values())) < 2**63:
        return column.spread([integers.get(text) for text in column.texts], "Int64")
    if len(set(map(float, integers.values()))) == len(set(integers.values())):
        return values
    notices.append(f"The column {column.name!r} has too many digits for numbers, so it is text.")
    return column.as_text()


def _check_percent(column: TextColumn, numbers: Mapping[str, str]) -> None:
    """Refuse a column that mixes `5%` with `7`, which may mean 7% or 700%."""
    marked = [text for text in numbers if "%" in text]
    bare = [text for text in numbers if "%" not in text and float(numbers[text])] if marked else []
    if bare:
        raise Error(
            f"{column.place(bare[0])}, which also has {marked[0]!r}. "
            "Write a percent sign on all of its numbers, or on none."
        )


def attribute_cells(column: TextColumn, spelling: Spelling, notices: list[str]) -> Any:
    """The column with numbers as plain decimal text, which keeps them exact."""
    filled = column.filled
    words = {text.casefold() for text in filled}
    meaning: dict[str, object]
    if words and words <= {"true", "false"}:
        meaning = {text: TRUTH[text.casefold()] for text in filled}
    elif words and words <= {"yes", "no"}:  # These stay words, as rules quote them.
        usual = {text.casefold(): text for text, _ in reversed(column.counts().most_common())}
        meaning = {text: usual[text.casefold()] for text in filled}
    else:
        numbers = _numbers(column, spelling)
        stray = _stray(column, numbers)
        if len(numbers) == len(filled):
            _check_percent(column, numbers)
        if stray and ";" not in stray:
            notices.append(f"{column.place(stray)}, which otherwise holds numbers.")
        if not (stray or (numbers and len(numbers) == len(filled))):
            notices.extend(_look_alikes(column))
            return column.as_text()
        meaning = {text: numbers.get(text, text) for text in filled}
        meaning |= {text: float(n) for text, n in numbers.items() if "inf" in n.lower()}
    return column.spread([meaning.get(text) for text in column.texts], object)


def _numbers(column: TextColumn, spelling: Spelling) -> dict[str, str]:
    """The plain decimal form of each text that is a number, under the mark that fits most."""
    texts = [t for t in column.filled if ":" not in t and (t[0] in "iI" or not t[0].isalpha())]
    currency = next((found[0] for found in map(_CURRENCY.search, texts) if found), "")
    bare = {text: _bare(text, currency) for text in texts}
    point, comma = (
        {
            text: re.sub(f"[{group} ']", "", number).replace(",", ".")
            for text, number in bare.items()
            if _NUMBER[mark].fullmatch(number)
        }
        for mark, group in (".,", ",.")
    )
    if len(point) != len(comma):
        return max(point, comma, key=len)
    if spelling.decimal is None and point != comma and len(point) == len(column.filled):
        unclear = next(text for text in point if point[text] != comma.get(text))
        if "," in unclear:
            raise Error(
                f"{column.place(unclear)}. The comma may mark decimals or thousands: "
                "pass --decimal , or --decimal . to say which mark the file uses for decimals."
            )
    return comma if spelling.decimal == "," else point


def _bare(text: str, currency: str) -> str:
    """Strip what spreadsheets put around a number, as in $5, (5), 5- and 5%."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace(currency, "").strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2]).strip()
    return text[:-1].strip() + "e-2" if text.endswith("%") else text


def _dates(column: TextColumn, spelling: Spelling, notices: list[str]) -> dict[str, pd.Timestamp]:
    """Each text that is a date, in UTC if it has a zone."""
    filled = column.filled
    plain = [text for text in filled if PLAIN_DATE.fullmatch(text)]
    local = [found for found in map(LOCAL_DATE.fullmatch, filled) if found]
    if 2 * (len(plain) + len(local)) <= len(filled) or are_codes(local):
        return {}
    day_first = _day_first(column, local, spelling)
    in_order = [found[0] for found in local if int(found[3 if day_first else 1]) <= 12]
    dates: dict[str, pd.Timestamp] = {}
    known = spelling.centuries
    start = None if known is None else known.get(column.name) or century_of(filled)
    for texts, first in ((plain, False), (in_order, day_first)):
        full = [with_century(text, start) for text in texts] if start else texts
        times = pd.to_datetime(full, format="mixed", dayfirst=first, utc=True, errors="coerce")
        dates.update(zip(texts, times.tz_localize(None), strict=True))
    dates = {text: date for text, date in dates.items() if pd.notna(date)}
    if start and len(dates) == len(filled) and column.name not in (known or ()):
        low, high = min(dates.values()).year, max(dates.values()).year
        leading = [int(found[1]) for found in local]  # The year may lead, as in 24/01/31.
        may_lead = bool(local) and day_first and max(leading) - min(leading) < high - low
        if low < 2000 or high > pd.Timestamp.now().year or may_lead:
            notices.append(
                f"The two-digit years in the column {column.name!r} were read as {low} to {high}. "
                "If that is wrong, write them with four digits."
            )
    return dates


def _day_first(column: TextColumn, dates: Sequence[re.Match[str]], spelling: Spelling) -> bool:
    if (shown := day_order(date[0] for date in dates)) is not None:
        return shown
    if spelling.day_first is not None:
        return spelling.day_first
    for date in dates:
        if date[2] != "." and int(date[1]) != int(date[3]):
            raise Error(
                f"{column.place(date[0])}, and no date there shows whether the day or the month "
                "is first. Pass --day-first or --month-first."
            )
    return True


def _stray(column: TextColumn, parsed: Iterable[str]) -> str | None:
    """If most cells or most distinct texts were parsed, return the rarest text that was not."""
    good = set(parsed)
    others = [text for text in column.filled if text not in good] if good else []
    if not others:
        return None
    count = column.counts().__getitem__
    if len(good) > len(others) or sum(map(count, good)) > sum(map(count, others)):
        return min(others, key=count)
    return None


def look_alike_key(text: str) -> str:
    """Return the text without its case, the width of its letters and a final period."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().rstrip(".")


def _look_alikes(column: TextColumn) -> list[str]:
    """Give a notice of texts such as `Aa` and `AA`. They may be distinct, so they stay apart."""
    first: dict[str, str] = {}
    for text in column.texts[:1000]:
        other = first.setdefault(look_alike_key(text), text)
        if text and other and other != text:
            return [
                f"{column.place(other)}, which also has {text[:40]!r}. They count as different."
            ]
    return []
