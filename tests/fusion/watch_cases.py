"""Programs that define ``f``. Each is run as a module of its own, after `PRELUDE`."""

PRELUDE = """
import abc, argparse, array, builtins, collections, contextlib, contextvars, copy, dataclasses
import enum, functools, logging, math, operator, os, random, sys, threading, time, types, typing
import warnings, weakref
from types import SimpleNamespace as NS
import numpy as np
class Box:
    def __init__(self, **values): self.__dict__.update(values)
def module(name, text):
    made = types.ModuleType(name)
    exec(text, vars(made))
    return made
"""

# A program, and a statement after which ``f()`` gives something else.
CHANGES = {
    "global": ("a = 1\nf = lambda: a", "a = 2"),
    "sign of zero": ("a = 0.0\nf = lambda: a", "a = -0.0"),
    "int to float": ("a = 1\nf = lambda: a", "a = 1.0"),
    "int to bool": ("a = [1]\nf = lambda: a", "a[0] = True"),
    "numpy scalar": ("a = np.float32(0)\nf = lambda: a", "a = -a"),
    "shadowed builtin": ("f = lambda: abs(-1)", "abs = str"),
    "nested code": ("a = 1\nf = lambda: [(lambda: a)() for _ in 'x']", "a = 2"),
    "class body": ("a = 1\ndef f():\n class C: b = a\n return C.b", "a = 2"),
    "cell": ("f = (lambda a: lambda: a)(1)", "f.__closure__[0].cell_contents = 2"),
    "empty cell": (
        "def g():\n def f():\n  try: return a\n  except NameError: return 0\n return f\n a = 1\n"
        "f = g()",
        "f.__closure__[0].cell_contents = 2",
    ),
    "default": ("f = lambda a=1: a", "f.__defaults__ = (2,)"),
    "mutable default": ("f = lambda a=[1]: a", "f.__defaults__[0][0] = 2"),
    "keyword default": ("f = lambda *, a=1: a", "f.__kwdefaults__['a'] = 2"),
    "code": ("g = lambda: 1\nf = lambda: g()", "g.__code__ = (lambda: 2).__code__"),
    "function attribute": ("f = lambda: f.a\nf.a = 1", "f.a = 2"),
    "new function attribute": ("f = lambda: getattr(f, 'a', 1)", "f.a = 2"),
    "function name": ("f = lambda: f.__name__", "f.__name__ = 'g'"),
    "module member": ("m = module('m', 'a = 1')\nf = lambda: m.a", "m.a = 2"),
    "module helper": ("m = module('m', 'a = 1\\ng = lambda: a')\nf = lambda: m.g()", "m.a = 2"),
    "module getattr": (
        "m = module('m', 'b = 1\\n__getattr__ = lambda name: b')\nf = lambda: m.a",
        "m.b = 2",
    ),
    "inner import": (
        "m = sys.modules['inner'] = module('inner', 'a = 1')\n"
        "def f():\n from inner import a\n return a",
        "m.a = 2",
    ),
    "relative import": (
        "__package__ = 'inner'\nsys.modules['inner'] = module('inner', '')\n"
        "m = sys.modules['inner.m'] = module('inner.m', 'a = 1')\n"
        "def f():\n from .m import a\n return a",
        "m.a = 2",
    ),
    "patched library": ("m = module('numpy.m', 'a = 1')\nf = lambda: m.a", "m.a = 2"),
    "attribute": ("p = Box(q=Box(a=1))\nf = lambda: p.q.a", "p.q.a = 2"),
    "handed to a helper": ("p = Box(a=1)\ng = lambda q: q.a\nf = lambda: g(p)", "p.a = 2"),
    "new dict": ("p = Box(a=1)\nf = lambda: p.a", "p.__dict__ = {'a': 2}"),
    "slot": ("class C: __slots__ = 'a'\np = C()\np.a = 1\nf = lambda: p.a", "p.a = 2"),
    "empty slot": ("class C: __slots__ = 'a'\np = C()\nf = lambda: hasattr(p, 'a')", "p.a = 2"),
    "private": ("class C:\n __a = 1\n def g(s): return s.__a\nf = C().g", "C._C__a = 2"),
    "base attribute": ("class C(Box): pass\nBox.a = 1\np = C()\nf = lambda: p.a", "Box.a = 2"),
    "shadowed by instance": ("Box.a = 1\np = Box()\nf = lambda: p.a", "p.a = 2"),
    "shadowed by class": ("class C(Box): pass\nBox.a = 1\np = C()\nf = lambda: p.a", "C.a = 2"),
    "class": ("class C: a = 2\nBox.a = 1\np = Box()\nf = lambda: p.a", "p.__class__ = C"),
    "bases": (
        "class A: a = 1\nclass B: a = 2\nclass C(A): pass\nf = lambda: C.a",
        "C.__bases__ = (B,)",
    ),
    "metaclass": ("class M(type): a = 1\nclass C(metaclass=M): pass\nf = lambda: C.a", "M.a = 2"),
    "super": (
        "a = 1\nclass A:\n def g(s): return a\nclass B(A):\n def g(s): return super().g()\n"
        "f = B().g",
        "a = 2",
    ),
    "constructor": ("a = 1\nclass C:\n def __init__(s): s.b = a\nf = lambda: C().b", "a = 2"),
    "type of an instance": (
        "a = 1\nclass C:\n def __init__(s): s.b = a\np = C()\nf = lambda: type(p)().b",
        "a = 2",
    ),
    "class method": (
        "a = 1\nclass C:\n def __init__(s): s.b = a\n g = classmethod(lambda c: c().b)\n"
        "p = C()\nf = lambda: p.g()",
        "a = 2",
    ),
    "static method": ("a = 1\nclass C: g = staticmethod(lambda: a)\nf = lambda: C.g()", "a = 2"),
    "property": ("Box.a = property(lambda s: s.b)\np = Box(b=1)\nf = lambda: p.a", "p.b = 2"),
    "cached property": (
        "class C(Box):\n @functools.cached_property\n def a(s): return [1]\n"
        "p = C()\nf = lambda: p.a",
        "p.a[0] = 2",
    ),
    "descriptor": (
        "class D(Box):\n def __get__(s, *_): return s.b\nd = D(b=1)\nclass C: a = d\np = C()\n"
        "f = lambda: p.a",
        "d.b = 2",
    ),
    "call": ("Box.__call__ = lambda s: s.a\nf = Box(a=1)", "f.a = 2"),
    "operator": ("Box.__neg__ = lambda s: s.a\np = Box(a=1)\nf = lambda: -p", "p.a = 2"),
    "new special method": ("p = Box()\nf = lambda: bool(p)", "Box.__len__ = lambda s: 0"),
    "getattr method": (
        "Box.__getattr__ = lambda s, n: s.d[n]\np = Box(d={'a': 1})\nf = lambda: p.a",
        "p.d['a'] = 2",
    ),
    "setattr method": (
        "a = 1\nclass C:\n def __setattr__(s, n, v): out[0] = a\nout = [0]\np = C()\n"
        "def f():\n p.b = 0\n return out[0]",
        "a = 2",
    ),
    "array protocol": (
        "Box.__array__ = lambda s, **_: np.ones(s.n)\np = Box(n=1)\nf = lambda: np.asarray(p)",
        "p.n = 2",
    ),
    "duck method": (
        "from numpy import sin as g\nBox.sin = lambda s: s.a\np = Box(a=1)\nf = lambda: g(p)",
        "p.a = 2",
    ),
    "computed name": ("p = Box(ab=1)\nn = 'a'\nf = lambda: getattr(p, n + 'b')", "p.ab = 2"),
    "getattr as a value": ("p = Box(a=1)\nf = functools.partial(getattr, p, 'a')", "p.a = 2"),
    "vars": ("p = Box(a=1)\nf = lambda: sum(vars(p).values())", "p.a = 2"),
    "__dict__": ("p = NS(a=1)\nf = lambda: {**p.__dict__}", "p.b = 2"),
    "attrgetter": (
        "p = Box(q=Box(a=1))\ng = operator.attrgetter('q.a')\nf = lambda: g(p)",
        "p.q.a = 2",
    ),
    "new attrgetter": (
        "p = Box(q=Box(a=1))\nf = lambda: operator.attrgetter('q.a')(p)",
        "p.q.a = 2",
    ),
    "format": ("p = Box(a=1)\nf = lambda: '{0.a}'.format(p)", "p.a = 2"),
    "bound format": ("p = Box(a=1)\ng = '{0.a}'.format\nf = lambda: g(p)", "p.a = 2"),
    "f-string": ("p = NS(a=1)\nf = lambda: f'{p}'", "p.a = 2"),
    "equal namespaces": ("p, q = NS(a=1), NS(a=1)\nf = lambda: p == q", "p.a = 2"),
    "match": (
        "class C(Box): __match_args__ = ('a',)\np = C(a=1)\n"
        "def f():\n match p:\n  case C(b): return b",
        "p.a = 2",
    ),
    "partial": ("f = functools.partial(lambda a: a, a=1)", "f.keywords['a'] = 2"),
    "partial method": (
        "a = [1]\nBox.g = functools.partialmethod(lambda s, b: b, a)\np = Box()\nf = lambda: p.g()",
        "a[0] = 2",
    ),
    "wrapper of a library's": ("a = 1\nf = functools.wraps(np.sin)(lambda: a)", "a = 2"),
    "library's wrapper": ("a = 1\nf = np.errstate(all='ignore')(lambda: a)", "a = 2"),
    "vectorize": ("a = 1\ng = np.vectorize(lambda x: a)\nf = lambda: g(0)", "a = 2"),
    "context manager": (
        "a = 1\n@contextlib.contextmanager\ndef g(): yield a\ndef f():\n with g() as b: return b",
        "a = 2",
    ),
    "singledispatch": (
        "g = functools.singledispatch(lambda x: 1)\nf = lambda: g(0)",
        "g.register(int, lambda x: 2)",
    ),
    "cached result": ("f = functools.lru_cache(lambda: [1])", "f()[0] = 2"),
    "cleared cache": ("a = 1\nf = functools.cache(lambda: a)\nf()\na = 2", "f.cache_clear()"),
    "list": ("a = ([1],)\nf = lambda: a", "a[0].append(1)"),
    "empty list": ("a = []\nf = lambda: a", "a.append(1)"),
    "dict": ("a = {'k': {'j': 1}}\nf = lambda: a", "a['k']['j'] = 2"),
    "bound to a dict": ("a = {0: 1}\ng = a.get\nf = lambda: g(0)", "a[0] = 2"),
    "dict view": ("a = {0: 1}\nb = a.values()\nf = lambda: b", "a[0] = 2"),
    "order": ("a = collections.OrderedDict(b=1, c=2)\nf = lambda: a", "a.move_to_end('b')"),
    "factory": ("a = collections.defaultdict(int)\nf = lambda: a", "a.default_factory = str"),
    "dict subclass": (
        "class C(dict): __getattr__ = dict.__getitem__\np = C(a=1)\nf = lambda: p.a",
        "p['a'] = 2",
    ),
    "chain": ("a = {0: 1}\nb = collections.ChainMap(a)\nf = lambda: b[0]", "a[0] = 2"),
    "set": ("a = {1}\nf = lambda: a", "a.add(2)"),
    "deque": ("a = collections.deque([1, 2])\nf = lambda: a", "a.rotate()"),
    "namedtuple": ("p = collections.namedtuple('P', 'a')([1])\nf = lambda: p.a", "p.a[0] = 2"),
    "proxy": ("a = {0: 1}\nb = types.MappingProxyType(a)\nf = lambda: b[0]", "a[0] = 2"),
    "bytearray": ("a = bytearray(1)\nf = lambda: a", "a.append(1)"),
    "array.array": ("a = array.array('d', [1])\nf = lambda: a", "a[0] = 2"),
    "memoryview": ("a = bytearray(1)\nb = memoryview(a)\nf = lambda: b[0]", "a[0] = 2"),
    "context variable": ("a = contextvars.ContextVar('a')\nf = lambda: a.get(1)", "a.set(2)"),
    "its default": (
        "b = [1]\na = contextvars.ContextVar('a', default=b)\nf = lambda: a.get()",
        "b[0] = 2",
    ),
    "thread local": ("p = threading.local()\np.a = 1\nf = lambda: p.a", "p.a = 2"),
    "weakref": ("p = Box(a=1)\nr = weakref.ref(p)\nf = lambda: r().a", "p.a = 2"),
    "enum": ("class E(enum.Enum): A = [1]\nf = lambda: E['A'].value", "E.A.value[0] = 2"),
    "argparse": ("p = argparse.Namespace(a=1)\nf = lambda: p.a", "p.a = 2"),
    "cycle": ("a = [1]\na.append(a)\nf = lambda: a[1][0]", "a[0] = 2"),
    "ndarray": ("a = np.ones(3)\nf = lambda: a", "a[1] = 2"),
    "through a base": ("a = np.ones(4)\nb = a[::2]\nf = lambda: b", "a[2] = 2"),
    "the base itself": ("a = np.ones(4)\nb = a[:1]\nf = lambda: b.base", "a[2] = 2"),
    "shape": ("a = np.ones(4)\nf = lambda: a", "a.resize((2, 2))"),
    "mask": ("a = np.ma.array([1.0, 2.0])\nf = lambda: a", "a[0] = np.ma.masked"),
    "object array": ("a = np.array([Box(b=1)])\nf = lambda: a[0].b", "a[0].b = 2"),
    "record": ("a = np.zeros(1, 'f8,f8')\nb = a[0]\nf = lambda: b", "a['f0'] = 2"),
    "polynomial": ("p = np.polynomial.Polynomial([1.0])\nf = lambda: p(0)", "p.coef[0] = 2"),
    "spline": (
        "from scipy.interpolate import CubicSpline\np = CubicSpline([0, 1, 2], [0, 1, 0])\n"
        "f = lambda: p(0.5)",
        "p.c[:] = 2",
    ),
    "tensor": ("import torch\na = torch.ones(2, 3).T\nf = lambda: a", "a.data.mul_(2)"),
    "tensor data": ("import torch\na = torch.ones(2)\nf = lambda: a", "a.data = a * 2"),
    "tensor size": ("import torch\na = torch.ones(2)\nf = lambda: a.shape", "a.resize_(99)"),
    "conjugate": ("import torch\nb = torch.tensor(1j)\na = b.conj()\nf = lambda: a", "b += 1"),
    "gradient": ("import torch\na = torch.ones(2)\nf = lambda: a", "a.requires_grad_()"),
    "jax array": ("import jax.numpy as jnp\na = jnp.ones(2)\nf = lambda: a", "a += 1"),
    "strict array": ("import array_api_strict as xp\na = xp.ones(2)\nf = lambda: a", "a[0] = 2"),
    "library's name": ("__name__ = 'numpy'\na = 1\nf = lambda: a", "a = 2"),
    "__dict__ by getattr": ("p = Box(a=1)\nf = lambda: getattr(p, '__dict__')", "p.a = 2"),
    "raw memory": (
        "a = np.ones(2)\np = Box(owner=a, __array_interface__=a.__array_interface__)\n"
        "f = lambda: np.asarray(p)",
        "a[0] = 2",
    ),
    "constructed by a base": (
        "a = 1\nclass C(collections.UserList):\n def __init__(s, _): s.data = [a]\n"
        "p = C(0)\nf = lambda: p[:]",
        "a = 2",
    ),
    "mapping": (
        "class C(Box, collections.abc.Mapping):\n __getitem__ = lambda s, k: s.a\n"
        " __iter__ = __len__ = None\np = C(a=1)\nf = lambda: p.get(0)",
        "p.a = 2",
    ),
    "overridden array method": (
        "a = 1\nclass C(np.ndarray): sum = lambda *_, **k: a\np = np.ones(2).view(C)\n"
        "f = lambda: np.trapezoid(p)",
        "a = 2",
    ),
    "virtual subclass": ("class A(abc.ABC): pass\nf = lambda: isinstance(1, A)", "A.register(int)"),
    "computed in a library": (
        "m, n = module('numpy.m', 'a = 1'), 'a'\nf = lambda: getattr(m, n)",
        "m.a = 2",
    ),
    "compared by a library": ("p, q = NS(a=1), NS(a=1)\nf = lambda: np.isin([p], [q])", "p.a = 2"),
    "pytree": (
        "from jax.tree import reduce\nfrom jax.tree_util import register_dataclass\n"
        "p = register_dataclass(dataclasses.make_dataclass('P', ['a']))(1)\n"
        "f = lambda: reduce(max, p)",
        "p.a = 2",
    ),
    "hook": (
        "class C(Box): __cellwise_watched__ = ('g',)\na = 1\np = C(g=lambda: a, rest=iter(''))\n"
        "f = lambda: (p.g(), hasattr(p, 'rest'))",
        "a = 2",
    ),
}

_DATACLASS = "P = dataclasses.make_dataclass('P', ['a'])\np, q = P(1), P(1)\nf = lambda: "
for _use in ("p.a", "dataclasses.astuple(p)", "p == q", "p in [q]", "str(p)", "copy.copy(p)"):
    CHANGES[f"dataclass {_use}"] = _DATACLASS + _use, "p.a = 2"

_MODULE = """
import torch
class M(torch.nn.Module):
    scale = 1
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout())
        self.register_buffer("shift", torch.randn(2))
    def forward(self):
        return self.scale * self.inner(self.shift)
f = M().requires_grad_(False).eval()
"""
for _change in (
    *("f.shift += 1", "f.inner[0].bias.data += 1", "f.inner[0] = torch.nn.Tanh()", "M.scale = 2"),
    *("f.register_forward_hook(lambda *_: 0)", "f.requires_grad_()", "f.train()"),
):
    CHANGES[f"module {_change}"] = _MODULE, _change

VOLATILE = [
    "f = lambda: random.random()",
    "from random import random as g\nf = lambda: g()",
    "f = lambda: np.random.normal()",
    "from numpy.random import standard_normal as g\nf = lambda: g()",
    "def f():\n from numpy.random import gamma\n return gamma(1)",
    "f = lambda xp: xp.random.gamma(1)",
    "g = np.random.default_rng()\nf = lambda: g.gamma(1)",
    "p = Box(load=1)\nf = lambda: p.load * np.load('a')",
    "from numpy import loadtxt as g\nf = lambda: g('a')",
    "import torch\nf = lambda: torch.randn(1)",
    "from torch import rand as g\nf = lambda: g(1)",
    "import torch\nf = lambda: getattr(torch, 'rand')(1)",
    "import torch\nn = 'rand'\nf = lambda: getattr(torch, n)(1)",
    "import torch\nf = lambda: torch.empty(1).normal_()",
    "import torch\nf = torch.nn.Dropout()",
    "import torch\nf = lambda x: torch.nn.Dropout()(x)",
    "import torch\nf = lambda x: torch.nn.Linear(1, 1)(x)",
    "import torch\nf = lambda: torch.cuda.is_available()",
    "import scipy.io\nf = lambda: scipy.io.wavfile.read('a')",
    "f = lambda: operator.attrgetter('random.gamma')(np)(1)",
    "import torch\nf = torch.nn.Linear(1, 1)",
    "import torch\na = torch.ones(1, device='meta')\nf = lambda: a",
    "import torch\na = torch.ones(1)\nf = lambda: a.grad",
    "import torch\nclass T(torch.Tensor): pass\na = T([1])\nf = lambda: a",
    "import dask.array\na = dask.array.ones(1)\nf = lambda: a",
    "import jax\na = jax.new_ref(jax.numpy.ones(1))\nf = lambda: a[...]",
    "import jax\nf = jax.jit(lambda: 1)",
    "f = lambda: time.time()",
    "from time import perf_counter as f",
    "from datetime import datetime\nf = lambda: datetime.now()",
    "from os import environ\nf = lambda: environ['A']",
    "from pathlib import Path\np = Path()\nf = lambda: p.read_text()",
    "f = lambda: sys.argv",
    "f = lambda: open('a')",
    "f = lambda: eval('a')",
    "f = lambda: builtins.eval('a')",
    "f = lambda: globals()['a']",
    "f = lambda: f.__globals__['a']",
    "a = np.ones(1)\nf = lambda: a.flags.writeable",
    "a = iter([1])\nf = lambda: next(a)",
    "a = (x for x in [1])\nf = a.__next__",
    "p = Box()\nq = weakref.proxy(p)\nf = lambda: q.a",
    "f = np.frompyfunc(lambda x: x, 1, 1)",
    "a = np.zeros(2**17 + 1)\nf = lambda: a",
    "a = [0] * 10**5\nf = lambda: a",
    "a = [[] for _ in range(5000)]\nf = lambda: a",
]

_SPARE = "big=np.zeros(2**18), rng=np.random.default_rng()"
ORDINARY = [
    "f = lambda x: np.sin(x) * math.pi + np.linalg.norm(x) + np.finfo(np.float32).eps",
    "from numpy import sum, sin, float32, pi, newaxis, r_\n"
    "f = lambda x: sum(sin(x), float32, pi, newaxis, r_)",
    "from math import sqrt\n"
    "f = lambda x: max(len(range(3)), sqrt(abs(x)), *zip(), isinstance(x, int))",
    "import scipy.special\nfrom scipy.special import erf, logsumexp\n"
    "f = lambda x: scipy.special.expit(erf(logsumexp(x)))",
    "import torch\nf = lambda x: torch.nn.functional.relu(torch.linalg.inv(x)).to(torch.float32)",
    "from torch import sin, float32, Tensor\nfrom torch.linalg import inv\n"
    "from torch.nn.functional import gelu, relu\n"
    "f = lambda: (sin, float32, Tensor, inv, gelu, relu)",
    "import torch\na = 1\nf = torch.no_grad()(lambda: a)",
    "import jax, jax.numpy as jnp\nf = lambda x: jax.nn.relu(jnp.add(jnp.sin(x), jnp.pi))",
    "from jax.numpy import sin, add, float32, where\nfrom jax.nn import relu, gelu\n"
    "f = lambda: (sin, add, float32, where, relu, gelu)",
    "from array_api_compat import array_namespace\nf = lambda x: array_namespace(x).sin(x)",
    "import cellwise as cw\nfrom cellwise.linalg import inv\nxp = cw.array_namespace(np.ones(1))\n"
    "f = lambda x: cw.linalg.det(inv(xp.linalg.inv(x))) + cw.einsum('', x, cw.epilogues.relu)",
    "from scipy.spatial.transform import Rotation\nr = Rotation.identity()\n"
    "f = lambda: r.as_matrix()",
    "log = logging.getLogger('a')\n"
    "f = lambda x: (print(x, file=sys.stderr), warnings.warn('a'), log.info(x), logging.info(x))",
    f"p = NS(a=1, mode='b', {_SPARE})\nf = lambda x: p.a if p.mode == 'b' else getattr(p, 'c', 0)",
    f"p = Box(load=1, normal=2, poisson=0.3, {_SPARE})\n"
    "f = lambda: np.sin(p.load + p.normal + p.poisson)",
    "p = {'load': 1, 'kind': 'normal'}\nf = lambda: np.sin(p['load'])",
    "@dataclasses.dataclass(frozen=True)\nclass P:\n a: float\n big: object\n rng: object\n"
    f"p = P(1, {_SPARE})\nf = lambda: p.a",
    "@dataclasses.dataclass(slots=True)\nclass P:\n"
    " a: list = dataclasses.field(default_factory=list)\n"
    "p = P()\nf = lambda: (P(), dataclasses.replace(p), dataclasses.asdict(p))",
    "class P(typing.NamedTuple): a: float = 1\np = P()\nf = lambda: P(p.a)._replace(a=2)",
    "class E(enum.IntEnum): A = 1; B = 2\ne = E.A\nf = lambda: e is E.B or E(e.value).name",
    "class A(abc.ABC):\n def g(s): return s.a\nclass B(A):\n"
    " def __init__(s): s.a = np.random.rand(3)\n def g(s): return super().g()\nf = B().g",
    "class Wrong(ValueError): pass\ndef f(x):\n if x.ndim != 2: raise Wrong(f'{x.shape}')",
    "g = functools.lru_cache(lambda n: np.eye(n))\ng(3)\nf = lambda: g(3)",
    "def f(x):\n import numpy.linalg as la\n from math import pi\n return la.inv(x) * pi",
]
