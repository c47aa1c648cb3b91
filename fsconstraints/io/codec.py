"""Turns fitted models into JSON values and back, without storing or running any code."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from fsconstraints.core.errors import Error


class Codec:
    """Converts plain values, tuples, arrays and instances of the classes in one table.

    The table is the file format. It maps each stored class name to the class and its stored field
    names, separated by spaces. To rename a field in the code, write `stored_name=new_name`.
    With `positional`, the fields are stored as a list. `prepare` may replace any value first.
    """

    def __init__(
        self,
        classes: Mapping[str, tuple[type, str]],
        positional: bool = False,
        prepare: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self._positional, self._prepare = positional, prepare
        self._classes = {tag: cls for tag, (cls, _) in classes.items()}
        self._tags = {cls: tag for tag, cls in self._classes.items()}
        self._fields = {
            tag: {name.split("=")[0]: name.split("=")[-1] for name in names.split()}
            for tag, (_, names) in classes.items()
        }

    def encode(self, value: Any, arrays: io.BytesIO | None = None) -> Any:
        """Return the value as JSON data. The bytes of arrays go to `arrays`, if it is given."""
        match value := self._prepare(value):
            case None | str() | int() | float():
                return value
            case np.generic():
                return value.item()
            case tuple() | list():
                return [self.encode(item, arrays) for item in value]
            case np.ndarray() if arrays is None:
                return {"array": value.tolist()}
            case np.ndarray() if arrays is not None:
                start = arrays.tell()
                arrays.write(value.tobytes())
                return {"array": [value.dtype.str, value.shape, start]}
            case Fraction():
                return {"fraction": [value.numerator, value.denominator]}
            case frozenset():
                return {"set": sorted(map(int, value))}
            case Mapping():
                return {"map": self.encode(list(value.items()), arrays)}
        fields = self.fields(value, arrays)
        return {self._tag(value): list(fields.values()) if self._positional else fields}

    def decode(self, data: Any, arrays: bytes = b"") -> Any:
        """Rebuild what `encode` returned. Lists become tuples."""
        match data:
            case list():
                return tuple(self.decode(item, arrays) for item in data)
            case {"array": [str() as dtype, shape, start]}:
                flat = np.frombuffer(arrays, dtype, math.prod(shape), start)
                return flat.astype(flat.dtype.newbyteorder("=")).reshape(shape)
            case {"array": values}:
                return np.array(values)
            case {"fraction": parts}:
                return Fraction(*parts)
            case {"set": members}:
                return frozenset(members)
            case {"map": pairs}:
                return dict(self.decode(pairs, arrays))
            case dict():
                ((tag, fields),) = data.items()
                if self._positional:
                    fields = dict(zip(self._fields[tag], fields, strict=True))
                return self.build(tag, fields, arrays)
        return data

    def fields(self, value: Any, arrays: io.BytesIO | None = None) -> dict[str, Any]:
        """Return the encoded fields of an instance, by their stored names."""
        names = self._fields[self._tag(value)].items()
        return {stored: self.encode(getattr(value, name), arrays) for stored, name in names}

    def build(self, tag: str, fields: Mapping[str, Any], arrays: bytes = b"") -> Any:
        """Rebuild an instance of the class stored as `tag` from what `fields` returned."""
        names = self._fields[tag]
        return self._classes[tag](**{names[k]: self.decode(v, arrays) for k, v in fields.items()})

    def _tag(self, value: Any) -> str:
        return next(self._tags[cls] for cls in type(value).__mro__ if cls in self._tags)


def stored_labels(classes: Any) -> dict[str, Any]:
    """Return an array of class labels as JSON values and their NumPy type."""
    values = (classes.astype(str) if classes.dtype.kind == "M" else classes).tolist()
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if odd := [value for value in values if not isinstance(value, str | int | float)]:
        raise Error(f"A class such as {odd[0]!r:.60} cannot be saved. Use text or numbers.")
    return {"type": classes.dtype.str, "values": values}
