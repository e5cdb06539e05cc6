"""torch's private names stay in one module, and cellwise copes when one of them is gone."""

import ast
import re
from pathlib import Path

import pytest

import cellwise as cw
from cellwise.frameworks import _torch_private
from tests.support.processes import run_python

PACKAGE = Path(cw.__file__).parent


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_uses(source):
    """Private names in a path from torch; in a file that imports torch, those of any object."""
    nodes = list(ast.walk(ast.parse(source)))
    paths = [x.name for node in nodes if isinstance(node, ast.Import) for x in node.names] + [
        f"{node.module}.{x.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.level == 0
        for x in node.names
    ]
    imported = [path for path in paths if path.partition(".")[0] == "torch"]
    found = [path for path in imported if any(map(is_private, path.split(".")))]
    found += re.findall(r"""\btorch(?:["']\])?(?:\.\w+)*?\._(?!_)\w+""", source)
    for node in nodes if imported else []:
        own = isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
        if isinstance(node, ast.Attribute) and is_private(node.attr) and not own:
            found.append(ast.unparse(node))
    return found


def test_one_module_holds_them_all():
    users = {path.name for path in PACKAGE.rglob("*.py") if private_uses(path.read_text("utf-8"))}
    assert users == {"_torch_private.py"}


@pytest.mark.parametrize(
    "source",
    [
        "from torch import _C",
        "import torch\nx._base",
        "from torch.autograd import forward_ad\nforward_ad._current_level",
        '"torch._dynamo" in sys.modules',
        'sys.modules["torch"].autograd._x',
    ],
)
def test_each_way_to_use_one_is_seen(source):
    assert private_uses(source)


def test_this_torch_has_them_all():
    assert _torch_private.MISSING == []


def test_without_one_it_is_slower_or_names_the_supported_releases():
    code = """
        import torch
        from torch.autograd import forward_ad

        # torch needs them itself, so they are hidden only while cellwise looks for them.
        hidden = [(torch._C, name) for name in (
            "_dispatch_keys", "_is_tracing", "_is_any_autocast_enabled", "_EnableTorchFunction",
            "_are_functorch_transforms_active",
        )] + [(forward_ad, "_current_level"), (forward_ad, "_set_fwd_grad_enabled")]
        values = [vars(owner).pop(name) for owner, name in hidden]
        from cellwise.frameworks import _torch_private
        for (owner, name), value in zip(hidden, values):
            setattr(owner, name, value)

        import cellwise as cw
        x = 2 * torch.eye(1)
        print(len(_torch_private.MISSING), cw.linalg.inv(x).item())
        print(torch.func.grad(cw.linalg.det)(x).item())
        try:
            torch.func.jvp(cw.linalg.inv, (x,), (x,))
        except RuntimeError as error:
            print(error)
    """
    counted, gradient, message = run_python(code).splitlines()
    assert (counted, gradient) == ("7 0.5", "1.0")
    assert re.fullmatch(r"cellwise needs .*_set_fwd_grad_enabled .* supports torch 2\..*", message)
