import gc

import numpy as np
import pytest

import cellwise as cw
from cellwise._engine._plan import forget_plans

collect_ignore = ["src/cellwise/frameworks/_cupy.py"]  # It has no examples, and needs CuPy.

# torch, JAX and the collected tests are millions of lasting objects, which the collector would
# otherwise walk again and again.
gc.set_threshold(20_000, 10, 50)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(cw=cw, np=np)


@pytest.fixture
def threads():
    """Set the thread count for one test."""
    before = cw.get_num_threads()
    yield cw.set_num_threads
    cw.set_num_threads(before)


@pytest.fixture
def new_plans():
    """For a test that patches what plans are made from."""
    forget_plans()
    yield forget_plans
    forget_plans()
