"""Lets compiled steps take a named tuple of arrays as one pointer.

numba passes a tuple field by field, and each array as seven or more values. A search's state has
dozens of arrays, so every call would have hundreds of arguments, which are very slow to compile.
A step reads the fields of a `Reference` by name, as those of a tuple. It cannot unpack or index it.
"""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.core.types.containers import BaseNamedTuple
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_cast,
    lower_getattr_generic,
    models,
    register_model,
)


class Reference(types.Type):
    """The numba type of a pointer to a named tuple, which converts to and from that tuple."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other == self.target else None

    def can_convert_to(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other == self.target else None


def by_reference(kind: Any) -> Any:
    """The type in which a step takes an argument of this type."""
    has_arrays = isinstance(kind, BaseNamedTuple) and any(
        isinstance(field, types.Array | BaseNamedTuple) for field in kind
    )
    return Reference(kind) if has_arrays else kind


def by_value(kind: Any) -> Any:
    """The type in which a kernel takes an argument of this type, as it does from Python."""
    return kind.target if isinstance(kind, Reference) else kind


@register_model(Reference)
class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())

    def from_argument(self, _: Any, argument: Any) -> Any:
        # Nothing writes to a tuple, so loops need not read an array's address again and again.
        argument.add_attribute("noalias")
        return argument


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        fields = dict(zip(kind.target.fields, kind.target, strict=True))
        return by_reference(fields.get(name))


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _field(_: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    place = kind.target.fields.index(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, place)
    is_nested = isinstance(by_reference(kind.target[place]), Reference)
    return address if is_nested else builder.load(address)


@lower_cast(BaseNamedTuple, Reference)  # type: ignore[untyped-decorator]
def _stored(_: Any, builder: Any, _from: Any, _to: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@lower_cast(Reference, BaseNamedTuple)  # type: ignore[untyped-decorator]
def _loaded(_: Any, builder: Any, _from: Any, _to: Any, pointer: Any) -> Any:
    return builder.load(pointer)
