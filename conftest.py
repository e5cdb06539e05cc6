import numpy as np
import pytest

import cellwise as cw


@pytest.fixture(autouse=True, scope="session")
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(cw=cw, np=np)
