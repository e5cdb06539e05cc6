import os
import subprocess

import pytest

from cellwise._runtime import _headers

HEADERS = {
    "cellwise/a.hpp": "#pragma once\nconstexpr int a = __LINE__;",
    "cellwise/b.hpp": '#pragma once\n#include "cellwise/a.hpp"\nconstexpr int b = __LINE__;',
    "cellwise/loop.hpp": '#include "cellwise/loop.hpp"\nconstexpr int loop = 1;',
}


def errors(source):
    command = [os.environ.get("CXX", "c++"), "-fsyntax-only", "-xc++", "-"]
    source = _headers.inline(source)
    return subprocess.run(command, input=source, capture_output=True, text=True).stderr


def test_real_headers_are_found_and_included_once():
    source = _headers.inline('#include "cuda/lu.hpp"\n#include "cellwise/lu.hpp"')
    assert "#include" not in source
    assert source.count("struct Complex {") == 1
    assert _headers.read("cellwise/absent.hpp") is None


@pytest.mark.parametrize(
    "source",
    [
        '#include "cellwise/a.hpp"\n#include "cellwise/b.hpp"\nstatic_assert(a == 2 && b == 3);',
        '#include "cellwise/b.hpp"\nstatic_assert(__LINE__ == 2);',
        '#line 7 "own"\n#include "cellwise/b.hpp"\nstatic_assert(__LINE__ == 8);',
        '#if 0\n#include "cellwise/a.hpp"\n#endif\n#include "cellwise/b.hpp"\nint x = a;',
        '#if 1\n#include "cellwise/a.hpp"\n#endif\n#include "cellwise/b.hpp"\nint x = a;',
        '#include "cellwise/loop.hpp"\nint x = loop;',
    ],
)
def test_inlining_means_what_including_does(source, monkeypatch):
    monkeypatch.setattr(_headers, "read", HEADERS.get)
    assert errors(source) == ""


@pytest.mark.parametrize("name", ["cellwise/absent.hpp", "cellwise/../cellwise/lu.hpp", "own.hpp"])
def test_other_includes_are_left_to_the_compiler(name):
    assert f'#include "{name}"' in _headers.inline(f'#include "{name}"')
    assert name in errors(f'#include "{name}"')
