"""Threads, processes and joblib's settings change no result, and fits change no global state."""

import contextlib
import logging
import random
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_info

import fsconstraints as fs
from fsconstraints.engineer.evolution import Breeder
from fsconstraints.evaluation import validation
from fsconstraints.runtime import parallel as blocks
from fsconstraints.runtime.pytorch import isolated_torch
from fsconstraints.runtime.silence import quietly

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 8))).add_prefix("f")
Y = X.f1 + X.f2 + RNG.normal(size=80) > 0


def in_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def global_state():
    return (
        [entry for entry in warnings.filters if entry[0] == "ignore"],
        [(pool["filepath"], pool["num_threads"]) for pool in threadpool_info()],
        (torch.get_num_threads(), in_new_thread(torch.get_num_threads), torch.get_default_dtype()),
        (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        (logging.getLogger("fsconstraints").level, list(logging.getLogger().handlers)),
    )


def costly():
    model = fs.CostlyClassifier(attributes={"cost": dict.fromkeys(X, 1)}, updates=5, method="a2c")
    return model.fit(X, Y).predict_proba(X).tolist()


def automl():
    model = fs.AutoClassifier(evaluations=2, n_jobs=1).fit(X, Y)
    return model.predict_proba(X).round(9).tolist()


def agents():
    problem = fs.Problem.from_function(X.columns, lambda s: X[list(s)].sum(axis=1) @ Y)
    return problem.alternatives(1, 3, method="paper", evaluations=8).curve


def breeding():
    breeder = Breeder(list(X), np.random.default_rng(0))
    return breeder.children(breeder.random_trees(300), 300)


@pytest.mark.parametrize("fit", [costly, automl, agents, breeding])
def test_two_fits_in_threads_equal_a_lone_one_and_change_nothing(fit):
    alone, before = fit(), global_state()
    with ThreadPoolExecutor(2) as pool:
        assert [future.result() for future in [pool.submit(fit), pool.submit(fit)]] == [alone] * 2
    assert global_state() == before


@pytest.mark.parametrize("fit", [costly, breeding])
def test_a_fit_shares_no_random_stream_with_the_program(fit):
    alone = fit()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(fit)
        while not future.done():
            random.random(), np.random.random(), torch.rand(1)
            threading.Event().wait(0.001)
    assert future.result() == alone


@pytest.mark.parametrize("borrow", [quietly, isolated_torch])
def test_overlapping_uses_restore_the_settings(borrow):
    before, first, second = global_state(), borrow(), borrow()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        other.submit(second.__exit__, None, None, None).result()
    assert global_state() == before


def test_only_the_quiet_thread_is_silenced():
    with pytest.warns(UserWarning) as heard, quietly():
        warnings.warn("here", stacklevel=1)
        in_new_thread(lambda: warnings.warn("there", stacklevel=1))
    assert [str(warning.message) for warning in heard] == ["there"]


def curve(model, n_jobs):
    problem = fs.Problem(X, Y, quality=fs.ModelScore(model, cv=2), n_jobs=n_jobs)
    return problem.alternatives(1, 3, method="greedy", evaluations=6).curve


@pytest.fixture
def eager(monkeypatch):
    """Even the smallest work goes to workers."""
    monkeypatch.setattr(validation, "_FOR_THREADS", (0, -1))
    monkeypatch.setattr(blocks, "_THREAD_CELLS", 0)
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 200)


@pytest.mark.parametrize(
    ("model", "config"),
    [
        ("forest", {"prefer": "processes"}),
        ("tree", {"require": "sharedmem"}),
        ("lightgbm", {"backend": "multiprocessing"}),
    ],
)
@pytest.mark.usefixtures("eager")
def test_joblib_settings_change_no_result(model, config):
    expected = curve(model, 1), fs.Problem(X, Y, quality="mrmr").best(3)
    with joblib.parallel_config(**config):
        assert (curve(model, 2), fs.Problem(X, Y, quality="mrmr").best(3)) == expected


class Watched(LinearSVC):
    threads = set()  # noqa: RUF012

    def fit(self, X, y):
        self.threads.add(threading.get_ident())
        return super().fit(X, y)


@pytest.mark.parametrize("nested", [True, False])
def test_fits_of_a_users_estimator_never_share_a_process(nested):
    """Liblinear, for one, has a single random stream."""
    Watched.threads.clear()
    task = joblib.delayed(curve)(Watched(dual=True, random_state=0), 2)
    with contextlib.nullcontext() if nested else joblib.parallel_config("threading"):
        joblib.Parallel(2 if nested else 1, prefer="threads")([task])
    assert len(Watched.threads) == 1
