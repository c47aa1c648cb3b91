import io
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

import fsconstraints as fs
from fsconstraints.io.codec import Codec
from fsconstraints.io.versioned import ModelFormat

FORMAT = ModelFormat("a linear model", 1)


@dataclass
class Before:
    betas: np.ndarray
    facts: dict


@dataclass
class After:
    coefficients: np.ndarray
    facts: dict


@pytest.mark.parametrize("positional", [False, True])
def test_a_file_opens_after_its_class_and_a_field_are_renamed(tmp_path, positional):
    facts = {"cost": Fraction(1, 3), np.int64(4): (frozenset([2, 1]), None, np.float32(0.5))}
    model, arrays = Before(np.arange(6, dtype=np.float32).reshape(2, 3), facts), io.BytesIO()
    stored = Codec({"linear": (Before, "betas facts")}, positional).encode(model, arrays)
    FORMAT.write(tmp_path / "m", {"model": stored}, {"arrays": arrays.getvalue()})
    codec = Codec({"linear": (After, "betas=coefficients facts")}, positional)
    with FORMAT.read(tmp_path / "m") as (manifest, members):
        loaded = codec.decode(manifest["model"], members["arrays"])
    np.testing.assert_array_equal(loaded.coefficients, model.betas, strict=True)
    assert loaded.facts == facts


@pytest.mark.parametrize("stored", [{"other": {}}, {"linear": {"odd": 1}}, {"linear": {}}])
def test_a_class_or_field_outside_the_table_is_damage(tmp_path, stored):
    FORMAT.write(tmp_path / "m", {"model": stored}, {})
    with pytest.raises(fs.Error, match="is damaged"), FORMAT.read(tmp_path / "m") as (manifest, _):
        Codec({"linear": (Before, "betas facts")}).decode(manifest["model"])
