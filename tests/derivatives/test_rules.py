"""Each rule against finite differences, in both modes and to second order."""

import pytest
import torch

from cellwise.derivatives._rule import Rule
from tests.derivatives.functions import CASES, FUNCTIONS
from tests.support.libraries import parts
from tests.support.operations import OPERATIONS


def test_every_operation_has_a_rule():
    assert all(isinstance(operation.rule, Rule) for operation in OPERATIONS.values())


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_against_finite_differences(name, dtype):
    function = FUNCTIONS[name]
    inputs = [torch.tensor(x, requires_grad=True) for x in function.inputs(dtype)]

    def call(*tensors):
        return tuple(x for x in parts(function.call(*tensors)) if x.numel())

    torch.manual_seed(0)
    assert torch.autograd.gradcheck(
        call,
        inputs,
        check_forward_ad=True,
        check_batched_grad=True,
        fast_mode=True,
        rtol=1e-5,
        atol=1e-6,
    )
    assert torch.autograd.gradgradcheck(
        call, inputs, check_fwd_over_rev=True, fast_mode=True, rtol=1e-5, atol=1e-6
    )
