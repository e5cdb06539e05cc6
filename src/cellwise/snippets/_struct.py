"""A native function as a C++ struct, whose members are its snippets and the functions it uses."""

from collections.abc import Collection, Mapping, Sequence

from .._model import _dtypes
from .._model._dtypes import C_TYPES
from .._model._signature import Argument
from ._definition import Definition
from ._signature import RETURNED, size_names
from ._text import words

RESUME = '#line 0 "generated"'  # The number is filled in once the source is whole.


def pasted(text: str, label: str) -> str:
    """The user's text, such that errors point into it."""
    return f'#line 1 "{label}"\n{text}\n\n{RESUME}'


def element_type(x: Argument) -> str:
    if x.pinned:
        return C_TYPES[_dtypes.computing_type(x.kind)]
    return "cw_real" if x.kind == "real" else "T"


def cell_type(x: Argument, axes: Sequence[str | int] | None = None) -> str:
    listed = ", ".join(map(str, x.axes if axes is None else axes))
    return f"cw::Array<{element_type(x)}, {listed}>" if listed else element_type(x)


def _reads(x: Argument, prefix: str = "") -> str:
    if x.whole:
        return f"const auto& {prefix}{x.name}"
    return f"const {_writes(x, prefix)}" if x.axes else f"{cell_type(x)} {prefix}{x.name}"


def _writes(x: Argument, prefix: str = "") -> str:
    return _reads(x, prefix) if x.whole else f"{cell_type(x)}& {prefix}{x.name}"


def _names(parameters: Sequence[Argument], prefix: str = "") -> list[str]:
    return [prefix + x.name for x in parameters]


def _locals_for(parameters: Sequence[Argument], prefix: str = "") -> list[str]:
    """What to pass for arguments that a callee writes: cells go through zeroed locals."""
    return [f"{'' if x.whole else 'cw_local_'}{prefix}{x.name}" for x in parameters]


def _call(function: str, *arguments: Sequence[str]) -> str:
    return f"{function}({', '.join(name for group in arguments for name in group)});"


class Struct:
    """`labels` names the struct of each function, and `fields` says which snippets are needed."""

    def __init__(
        self,
        definition: Definition,
        device: str,
        fields: Collection[str],
        labels: Mapping[Definition, str],
    ) -> None:
        self.definition, self.device, self.fields, self.labels = definition, device, fields, labels
        self.inputs, self.outputs = definition.inputs, definition.outputs
        self.differentiable = [x for x in self.inputs if x.has_adjoint]
        self.seeded = definition.seeded
        self.given = [_writes(x) if x.mutable else _reads(x) for x in self.inputs]
        self.seeds = [_reads(x, "adj_") for x in self.seeded]
        self.constants = size_names(tuple(x for x in self.inputs + self.outputs if not x.whole))

    def text(self, is_callee: bool) -> str:
        members = ["  const long long tid;", *self._callees()]
        results = [_writes(x) for x in self.outputs]
        for field in ("snippet", "replay_snippet"):
            if field in self.fields:
                members.append(self._snippet(field, self.given + results))
        if "adj_snippet" in self.fields:
            members += self._backward()
        if is_callee and "snippet" in self.fields:
            members += self._calls()
        if is_callee and "adj_snippet" in self.fields:
            members += self._adjoint_calls()
        body = "\n\n".join(members)
        return f"struct cw_struct_{self.labels[self.definition]} {{\n{body}\n}};"

    def _callees(self) -> list[str]:
        code = self.definition.code[self.device]
        mentioned = frozenset().union(*(words(getattr(code, field)) for field in self.fields))
        return [
            f"  CW_FN auto {prefix}{used.name}(auto&&... x) const {{\n"
            f"    return cw_struct_{self.labels[used]}{{tid}}.{member}(x...);\n  }}"
            for used in self.definition.uses
            for prefix, member in (("", "cw_call"), ("adj_", "cw_call_adjoint"))
            if prefix + used.name in mentioned
        ]

    def _member(
        self, name: str, parameters: Sequence[str], lines: Sequence[str], result: str = "void"
    ) -> str:
        template = ", ".join(f"int {size}" for size in self.constants)
        head = f"  template <{template}>\n" if template else ""
        body = "".join(f"    {line}\n" for line in lines)
        return f"{head}  CW_FN {result} {name}({', '.join(parameters)}) const {{\n{body}  }}"

    def _snippet(self, field: str, parameters: Sequence[str]) -> str:
        lengths: dict[str, str] = {}
        for x in self.inputs:
            for axis, size in enumerate(x.axes):
                if isinstance(size, str) and size not in self.constants:
                    lengths.setdefault(size, f"const long long {size} = {x.name}.cw_shape[{axis}];")
        text = getattr(self.definition.code[self.device], field)
        block = f"{{\n{pasted(text, f'{self.labels[self.definition]}.{field}')}\n    }}"
        if field != "adj_snippet" and RETURNED in _names(self.outputs):
            if field == "replay_snippet":
                block = f"{{ {block} return ret; }}"
            block = f"ret = [&]() CW_LAMBDA -> {cell_type(self.outputs[0])} {block}();"
        return self._member(f"cw_{field}", parameters, [*lengths.values(), block])

    def _backward(self) -> list[str]:
        adjoints = [_writes(x, "adj_") for x in self.differentiable] + self.seeds
        values = _names(self.inputs + self.outputs)
        if "replay_snippet" in self.fields:
            lines = [_call("cw_replay_snippet", values)]
        elif self.definition.keeps_results(self.device):
            lines = []
        else:
            lines = [*(f"{x.name} = {{}};" for x in self.outputs), _call("cw_snippet", values)]
        adjoined = _names([*self.differentiable, *self.seeded], "adj_")
        lines.append(_call("cw_adj_snippet", values, adjoined))
        copies = [_reads(x) if x.whole else f"{cell_type(x)} {x.name}" for x in self.outputs]
        return [
            self._snippet("adj_snippet", [*self.given, *map(_reads, self.outputs), *adjoints]),
            self._member("cw_backward", self.given + copies + adjoints, lines),
        ]

    def _returns(self) -> bool:
        """Whether a caller may leave out the result, and get it as the value of the call."""
        return len(self.outputs) == 1 and not self.outputs[0].whole

    def _calls(self) -> list[str]:
        cells = [x for x in self.outputs if not x.whole]
        run = [f"{cell_type(x)} cw_local_{x.name}{{}};" for x in cells]
        run.append(_call("cw_snippet", _names(self.inputs), _locals_for(self.outputs)))
        results = [_writes(x) if x.axes else f"auto& {x.name}" for x in self.outputs]
        stores = [f"{x.name} = cw_local_{x.name};" for x in cells]
        members = [self._member("cw_call", self.given + results, run + stores)]
        if self._returns():
            lines = [*run, f"return cw_local_{cells[0].name};"]
            members.append(self._member("cw_call", self.given, lines, "auto"))
        return members

    def _adjoint_calls(self) -> list[str]:
        cells = [x for x in self.differentiable if not x.whole]
        inputs, seeds = _names(self.inputs), _names(self.seeded, "adj_")
        adjoints = [f"auto&& adj_{x.name}" for x in self.differentiable] + self.seeds
        passed = _locals_for(self.differentiable, "adj_")

        def member(results: Sequence[str], values: Sequence[str]) -> str:
            lines = [f"{cell_type(x)} cw_local_adj_{x.name}{{}};" for x in cells]
            lines.append(_call("cw_backward", inputs, values, passed, seeds))
            lines += [f"adj_{x.name} += cw_local_adj_{x.name};" for x in cells]
            return self._member("cw_call_adjoint", [*self.given, *results, *adjoints], lines)

        members = [member([_reads(x) for x in self.outputs], _names(self.outputs))]
        if self._returns() and not self.definition.mutates:
            members.append(member([], [f"cw_call({', '.join(inputs)})"]))
        return members
