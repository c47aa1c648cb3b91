"""Conflicts and repairs against trying every set. A repair is made in the rules' own text."""

import functools
import itertools
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from brute import Brute

import fsconstraints as fs
from fsconstraints.dsl.quoting import decimal

NAMES = list("abcdef")
TINY = Fraction(1, 1000)


class Case:
    """Rules as templates, each with at most one number that can move."""

    def __init__(self, seed):
        rng, numbers = random.Random(seed), np.random.default_rng(seed)
        kits = ["A", "A", "B", "B", "C", "C"]
        costs = [rng.randint(10, 500) / 100 for _ in NAMES]
        fees = [{"A": 2.1, "B": 0.75, "C": 0}[kit] for kit in kits]
        self.attributes = pd.DataFrame({"cost": costs, "kit": kits, "fee": fees}, NAMES)
        X = numbers.normal(size=(40, 2)) @ numbers.normal(size=(2, 6))
        self.X = pd.DataFrame(X + numbers.normal(size=X.shape) / 2, columns=NAMES)
        self.rules = [self.rule(rng) for _ in range(rng.randint(2, 5))]
        self.options = {"n_sets": rng.choice([1, 1, 2, 3]), "tau": rng.choice([0.5, 0.7, 1])}
        self.options |= {"size": rng.choice([2, 3, 4, (2, 3)]), "distance": "dice"}
        self.options["away_from"] = [rng.sample(NAMES, 3)] if rng.random() < 0.25 else []
        if rng.random() < 0.3:
            self.options["distance"] = "jaccard"

    @staticmethod
    def rule(rng):
        a, b, c = rng.sample(NAMES, 3)
        return rng.choice(
            [
                (f"require {a}", None),
                (f"{a} -> {b}", None),
                (f"{a} xor {b}", None),
                (f"not {a}", None),
                ("sum(cost) + sum(fee, by(kit)) <= #", Fraction(rng.randint(30, 100), 10)),
                ("# > sum(cost)", rng.randint(3, 8)),
                ("sum(cost) >= #", rng.randint(5, 14)),
                (f"count({{{a}, {b}, {c}}}) == #", rng.randint(0, 3)),
                ("for g in by(kit): sum(cost, g) <= #", rng.randint(1, 4)),
                ("correlation(features) <= #", Fraction(rng.randint(1, 6), 10)),
                ("vif(features) <= #", Fraction(rng.randint(11, 20), 10)),
            ]
        )

    def problem(self, rules):
        lines = [text if n is None else text.replace("#", decimal(n)) for text, n in rules]
        scores = pd.Series(range(1, 7), NAMES)
        return fs.Problem(
            self.X, self.X.sum(axis=1), "\n".join(lines), self.attributes, scores, n_jobs=1
        )

    def works(self, changes):
        """Each change is (kind, line, old, new)."""
        rules, options = list(self.rules), dict(self.options)
        for kind, line, old, new in changes:
            if kind in ("drop", "limit"):
                rules[line - 1] = ("", None) if kind == "drop" else (rules[line - 1][0], new)
            elif kind == "size" and isinstance(options["size"], tuple):
                options["size"] = tuple(int(new) if n == old else n for n in options["size"])
            else:
                options[kind] = {"tau": new, "away_from": []}.get(kind, new and int(new))
        return self.exists(rules, **options)

    def exists(self, rules, n_sets, **options):
        return Brute(self.problem(rules), **options).best_together(n_sets, sum) is not None

    def edits(self, repair):
        for change in repair.changes:
            above = TINY if "anything above" in change.text else 0
            new = change.new if change.new is None else change.new + above
            yield change.kind, change.rule and change.rule.line, change.old, new

    def lesser(self, kind, line, old, new):
        """Values between the old and the new, among them the nearest to the new."""
        if kind == "tau":
            return [new + Fraction(1, 100)]
        if kind in ("size", "n_sets") or (kind == "limit" and "count" in self.rules[line - 1][0]):
            return range(int(min(old, new)) + 1, int(max(old, new)))
        return [new - TINY if new > old else new + TINY] if kind == "limit" else []


@functools.cache
def conflicted():
    cases = (Case(seed) for seed in range(70))
    return [(case, case.problem(case.rules).conflict(**case.options)) for case in cases]


def test_a_conflict_is_found_exactly_when_there_is_one():
    assert all(bool(conflict) != case.works([]) for case, conflict in conflicted())


def test_a_conflict_is_minimal():
    for case, conflict in conflicted():
        lines = {rule.line for rule in conflict.rules} - {None}
        texts = [rule.text for rule in conflict.rules]
        if not conflict or len(texts) - len(lines) != 1 + (case.options["n_sets"] > 1):
            continue
        if not any(text.startswith("size") for text in texts) or case.options["away_from"]:
            continue
        others = [("drop", i, 0, 0) for i in range(1, len(case.rules) + 1) if i not in lines]
        assert conflict.minimal
        assert not case.works(others)
        assert all(case.works([*others, ("drop", line, 0, 0)]) for line in lines)


def test_each_repair_works_and_no_smaller_one_does():
    kinds = set()
    for case, conflict in conflicted():
        for repair in conflict.repairs:
            edits = list(case.edits(repair))
            assert repair.smallest
            assert case.works(edits), repair
            for edit in edits:
                kinds.add((edit[0], len(edits) > 1))
                others = [other for other in edits if other is not edit]
                assert not case.works(others), repair
                for value in case.lesser(*edit):
                    assert not case.works([*others, (*edit[:3], value)]), repair
    assert {kind for kind, _ in kinds} == {"drop", "limit", "size", "tau", "n_sets", "away_from"}
    assert ("limit", True) in kinds


def test_no_fewer_lines_could_be_dropped_and_every_single_line_is_offered():
    for case, conflict in conflicted():
        drops = [("drop", line, 0, 0) for line in range(1, len(case.rules) + 1)]
        most = len(conflict.repairs[0].changes) if conflict.repairs else 0
        if most > 1:
            assert not any(map(case.works, itertools.combinations(drops, most - 1)))
        elif conflict:
            offered = [r.changes[0] for r in conflict.repairs if r.changes[0].kind == "drop"]
            assert [c.rule.line for c in offered] == [d[1] for d in drops if case.works([d])]


def test_a_failed_search_says_how_to_repair_it():
    costs = pd.DataFrame({"cost": [100.1, 94.1, 1]}, list("abc"))
    rules = "require a\na -> b\nsum(cost) <= 120"
    problem = fs.Problem.from_scores(costs.cost, rules=rules, attributes=costs)
    with pytest.raises(fs.Infeasible, match=r"sum\(cost\) in line 3 from 120 to 194.2\n") as caught:
        problem.best()
    assert list(map(str, caught.value.repairs[1:])) == [f"drop line {i}" for i in (1, 2, 3)]


def test_tau_is_lowered_to_an_exact_fraction_and_predicates_bind_every_set():
    scores = pd.Series(range(1, 7), NAMES)
    problem = fs.Problem.from_scores(scores, rules=lambda chosen: "a" in chosen)
    conflict = problem.conflict(2, 3, 1, over="all")
    assert [rule.text[:9] for rule in conflict.rules] == ["predicate", "2 sets at"]
    tau, fewer, _ = conflict.repairs
    assert (tau.changes[0].new, str(tau)) == (Fraction(2, 3), "lower tau from 1 to 0.6666")
    assert str(fewer) == "ask for 1 set"
    assert not problem.conflict(2, 3, 0.6666, over="all")
    assert not problem.conflict(2, 3, 1)


def twins_and_a_constant():
    rng = np.random.default_rng(0)
    a, c = rng.integers(2, size=(2, 200))
    return pd.DataFrame({"a": a, "b": a, "c": c, "flat": 1}), 2 * a + c


def test_a_left_out_column_is_explained_and_never_offered_as_a_rule_to_drop():
    problem = fs.Problem(*twins_and_a_constant(), quality="mi", n_jobs=1)
    assert list(map(str, problem.conflict(size=4).repairs)) == ["lower the size from 4 to 3"]
    answer = problem.why_not("flat")
    assert not answer.repairs
    assert "left out unless a rule names them: flat" in str(answer.reason.rules[0])


def test_the_pairs_of_fcbf_are_repaired_by_another_quality():
    X, y = twins_and_a_constant()
    problem = fs.Problem(X, y, "require a, b", quality="fcbf", n_jobs=1)
    repairs = list(map(str, problem.conflict(size=2).repairs))
    assert repairs == ["drop line 1", "use another quality, such as mi"]
    assert not fs.Problem(X, y, "require a, b", quality="mi", n_jobs=1).conflict(size=2)


def test_the_default_size_is_repaired_by_giving_one():
    problem = fs.Problem.from_scores(dict.fromkeys(NAMES, 1), rules="a -> all(b, c, d, e)")
    repairs = list(map(str, problem.why_not("a").repairs))
    assert repairs == ["allow larger sets with size=(1, 5) (--size 1..5)", "drop line 1"]
    assert problem.why_not("a", size=(1, 5)).verdict == "chosen"


def test_more_disjoint_sets_than_features_are_refuted_by_counting():
    problem = fs.Problem.from_scores({f"x{i}": 1 for i in range(13)})
    conflict = problem.conflict(14, size=1, tau=1)
    assert "ask for 13 sets" in map(str, conflict.repairs)


def test_sets_with_room_to_spare_are_found_in_a_wide_table():
    assert not fs.Problem.from_scores({f"x{i}": 1 for i in range(2000)}).conflict(5, size=10)


@pytest.mark.parametrize("seed", range(12))
def test_many_sets_exist_exactly_when_trying_every_choice_finds_them(seed):
    case = Case(seed)
    problem, options = case.problem(case.rules[:1]), {"size": 2 + seed % 2, "tau": 0.5}
    exist = Brute(problem, **options).best_together(4, sum) is not None
    assert bool(problem.conflict(4, **options)) != exist


def test_a_review_does_not_give_up_after_half_of_its_time(monkeypatch):
    from fsconstraints.explain import review

    real, late = review.conflict_of, [fs.OutOfTime()]

    def slow_at_first(*arguments):
        if late:
            raise late.pop()
        return real(*arguments)

    monkeypatch.setattr(review, "conflict_of", slow_at_first)
    assert fs.Problem.from_scores({"a": 1, "b": 2}, rules="require a").review().valid
    assert not late


def test_a_text_beside_a_file_is_quoted_and_not_numbered(tmp_path):
    (file := tmp_path / "r.fsc").write_text("forbid a")
    conflict = fs.Problem.from_scores({"a": 1, "b": 2}, rules=[file, "require a"]).conflict()
    assert list(map(str, conflict.repairs)) == [f"drop {file}:1", 'drop the rule "require a"']
