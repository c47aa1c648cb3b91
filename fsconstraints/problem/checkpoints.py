"""Opens the checkpoint of a search."""

from __future__ import annotations

from fsconstraints.dsl import evaluate
from fsconstraints.evaluation.scorer import Scorer
from fsconstraints.io.fingerprint import fingerprint
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.checkpoint import Checkpoint


def open_checkpoint(
    prepared: Prepared, options: SearchOptions, scorer: Scorer, clock: Clock
) -> Checkpoint | None:
    """Load the scores in the checkpoint file, if one is named, and check that they still hold."""
    if options.checkpoint is None:
        return None
    catalog, rules = prepared.catalog, prepared.bound.rules
    statements = sorted(entry.source.text for entry in prepared.program.entries)
    digest = fingerprint(statements, catalog.attributes)
    memory = Checkpoint(options.checkpoint, catalog, scorer, digest)
    memory.verify(lambda features: not evaluate.broken(rules, catalog.numbered(features)), clock)
    return memory
