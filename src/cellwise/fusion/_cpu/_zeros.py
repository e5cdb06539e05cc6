"""Leaving out the zeros of closed-over matrices from compiled products, with the same results.

0·x is NaN if x is not finite. So a compiled stage tests the factors that it has left out, and if
one is not finite it gives up: the interpreter does the stage again, with every term.
"""

from collections.abc import Collection, Sequence

from ..._symbolic import Instruction, Program

_SPREADING = ("dot", "add", "subtract", "multiply", "negative")  # They pass on inf and NaN.


def with_zeros_first(program: Program, zeros: Collection[tuple[int, int]]) -> Program:
    """`zeros` are numbers of the inputs. The slot of a "dot" becomes its count of vanishing terms.

    Those go first, with the zero first in each. They begin with 0·0, so that their sum is +0.
    """
    vanishing = {value for array, part, value in program.inputs if (array, part) in zeros}
    code = list(program.instructions)
    for position, x in enumerate(code if vanishing else ()):
        if x.op == "dot":
            terms = [*zip(x.args[::2], x.args[1::2], strict=True)]
            left_out = [
                (a, b) if a in vanishing else (b, a) for a, b in terms if {a, b} & vanishing
            ]
            if left_out:
                rest = [term for term in terms if vanishing.isdisjoint(term)]
                ordered = [(left_out[0][0],) * 2, *left_out, *rest]
                code[position] = x._replace(args=sum(ordered, ()), slot=len(left_out) + 1)
                if not rest:
                    vanishing.add(position)
        elif x.op in ("add", "subtract") and not x.results and vanishing.issuperset(x.args):
            vanishing.add(position)
    return program._replace(instructions=tuple(code))


def leaves_out(x: Instruction) -> bool:
    return x.op == "dot" and x.slot > 0


def factors_to_test(code: Sequence[Instruction], positions: Sequence[int]) -> set[int]:
    """The left-out factors that a stage tests. One needs no test if it goes into a tested one."""
    own, tested, covered = set(positions), set[int](), set[int]()
    for position in reversed(positions):
        x = code[position]
        kept = x.args[2 * x.slot :] if x.op == "dot" else x.args
        if x.op in _SPREADING and not x.results and (position in tested or position in covered):
            covered.update(kept)
        if leaves_out(x):
            tested.update(x.args[3 : 2 * x.slot : 2])
            pending = list(x.args[: 2 * x.slot : 2])
            while pending:  # A zero that an earlier stage has made is NaN if that one gave up.
                if (zero := pending.pop()) not in own:
                    if code[zero].varying:
                        tested.add(zero)
                elif code[zero].op != "dot":
                    pending += code[zero].args
    return tested - covered
