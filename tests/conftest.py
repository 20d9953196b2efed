"""Keeps the suite quick. Nothing here imports a framework, so each one's tests run without the other."""

import gc

import pytest

# These go to the workers first, so that none is left with a long file while the other has finished.
SLOW_FILES = [
    "fix/test_command.py",
    "fix/test_verification.py",
    "corpus/test_corpus.py",
    "pytorch/test_processes.py",
    "pytorch/test_fix.py",
    "corpus/test_rewriting.py",
    "fix/test_pitfalls.py",
    "rl/test_commands.py",
    "rl/test_next_steps.py",
    "fix/test_isolation.py",
    "rl/test_own_environments.py",
    "rl/test_learning.py",
    "rl/test_kills.py",
    "tools/test_sweep.py",
    "diagnosis/test_processes.py",
    "rl/test_saturation.py",
    "rl/test_runs.py",
    "examples/test_examples.py",
    "diagnosis/test_run.py",
    "diagnosis/test_notebooks.py",
]


def pytest_collection_modifyitems(items):
    ranks = {f"tests/{name}": rank for rank, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: ranks.get(item.nodeid.partition("::")[0], len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def _few_collections():
    gc.set_threshold(50_000)


@pytest.fixture(scope="module", autouse=True)
def _frozen_heap():
    """The frameworks' modules and caches are millions of objects, which no collection need visit twice."""
    gc.collect()
    gc.freeze()
