import numpy as np
import pytest

import cellwise as cw
from cellwise._engine._plan import forget_plans

collect_ignore = ["src/cellwise/frameworks/_cupy.py"]  # It has no examples, and needs CuPy.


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
