"""The example that ships with the package: scikit-learn's breast cancer data, with rules."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from fsconstraints.core.errors import Error
from fsconstraints.io.files import write_whole

TABLE, ATTRIBUTES, RULES = "breast_cancer.csv", "attributes.csv", "rules.fsc"
TARGET = "diagnosis"


def write_missing(folder: Path) -> list[str]:
    """Write those of the example's files that the folder lacks, and name them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        missing = [name for name in (TABLE, ATTRIBUTES, RULES) if not (folder / name).exists()]
        for name in missing:
            content = _table() if name == TABLE else files(__name__).joinpath(name).read_bytes()
            write_whole(folder / name, content)  # A half-written file would pass for an edit.
    except OSError as error:
        raise Error(
            f"Cannot write the demo to {folder}: {error.strerror}. Name another folder."
        ) from None
    return missing


def _table() -> bytes:
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    table = data.data.rename(columns=_measure_first)
    table[TARGET] = data.target_names[data.target]
    return str(table.to_csv(index=False, lineterminator="\n")).encode()


def _measure_first(name: str) -> str:
    """`mean radius` becomes `radius_mean`, which a rule can name without quotes."""
    words = name.split()
    return "_".join(words if words[-1] == "error" else [*words[1:], words[0]])
