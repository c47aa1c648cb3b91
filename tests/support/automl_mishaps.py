"""Tasks that go wrong. They have a module of their own, as a worker has to import it."""

import os
import time

from fsconstraints.rl.automl.trials import Evaluate


def hang(data):
    time.sleep(600)


def crash(data):
    os._exit(7)


def fail(data):
    raise MemoryError("no room")


def chatter(data):
    print("noise on standard output", flush=True)
    return data, os.getpid()


class CrashingLightgbm(Evaluate):
    def __call__(self, data):
        return crash(data) if self.pipeline.model == "lightgbm" else super().__call__(data)
