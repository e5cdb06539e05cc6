"""``gradients=True`` passes right derivatives, and catches planted faults in both libraries."""

import functools
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import torch
from array_api_compat import array_namespace

import cellwise as cw
from cellwise.testing._table import DEFINITIONS
from tests.testing import pairs
from tests.testing.pairs import PAIRS

QUICK = {"sizes": [2], "dtypes": ["float64"], "gradients": True}


def check_function(*arguments, xp=torch, **options):
    skip = ["batches", *["layouts"] * (xp is jnp), *options.pop("skip", [])]
    cw.testing.check_function(*arguments, xp=xp, skip=skip, **QUICK | options)


def check(name, function, xp=torch, **options):
    cw.testing.check(name, function, xp=xp, **{"level": "accuracy"} | QUICK | options)


def in_torch(forward, backward, tangent=None):
    """An autograd function as kernels usually have it. The rules take x, y and the seed."""

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = forward(x)
            ctx.save_for_backward(x, y)
            ctx.save_for_forward(x, y)
            return y

        @staticmethod
        def backward(ctx, seed):
            return backward(*ctx.saved_tensors, seed)

    if tangent is not None:
        Kernel.jvp = staticmethod(lambda ctx, change: tangent(*ctx.saved_tensors, change))
    return Kernel.apply


def in_jax(forward, backward):
    """The rule is in torch's convention."""
    kernel = jax.custom_vjp(lambda x: forward(x))
    kernel.defvjp(
        lambda x: (y := forward(x), (x, y)),
        lambda kept, seed: (backward(*kept, seed.conj()).conj(),),
    )
    return kernel


def inv(a):
    return array_namespace(a).linalg.inv(a)


def inv_backward(a, x, seed):
    return -x.mT.conj() @ seed @ x.mT.conj()


def inv_tangent(a, x, change):
    return -x @ change @ x


WRONG_BACKWARD = {
    "zero": (lambda a, x, seed: 0 * seed, "float64", "Its derivative is a silent zero"),
    "transposed": (lambda *kept: inv_backward(*kept).mT, "float64", "The transpose of its"),
    "no conjugate": (lambda a, x, seed: -x.mT @ seed @ x.mT, "complex128", "is wrong"),
    "conjugated": (lambda *kept: inv_backward(*kept).conj(), "complex128", "The conjugate of its"),
    "1e-6": (lambda *kept: inv_backward(*kept) * (1 + 1e-6), "float64", "is wrong"),
    "first seed": (lambda a, x, seed: inv_backward(a, x, seed[:1]), "float64", "is wrong"),
}
BOTH_CHECKS = {
    "check": functools.partial(check, "inv"),
    "check_function": lambda kernel, **options: check_function(kernel, inv, "a(n,n)", **options),
}


@pytest.mark.parametrize("fault", WRONG_BACKWARD)
@pytest.mark.parametrize("which", BOTH_CHECKS)
@pytest.mark.parametrize(("xp", "made"), [(torch, in_torch), (jnp, in_jax)], ids=["torch", "jax"])
def test_a_wrong_backward_pass_is_caught(fault, which, xp, made):
    backward, dtype, words = WRONG_BACKWARD[fault]
    with pytest.raises(AssertionError, match=f"fails on gradients: in reverse mode.*{words}"):
        BOTH_CHECKS[which](made(inv, backward), xp=xp, dtypes=[dtype])


@pytest.mark.parametrize("which", BOTH_CHECKS)
@pytest.mark.parametrize(("xp", "made"), [(torch, in_torch), (jnp, in_jax)], ids=["torch", "jax"])
def test_forward_mode_is_required_only_if_asked_for(which, xp, made):
    run = functools.partial(BOTH_CHECKS[which], made(inv, inv_backward), xp=xp)
    run(dtypes=["complex128"])
    with pytest.raises(AssertionError, match="it has no forward mode"):
        run(gradients="both")


@pytest.mark.parametrize("which", BOTH_CHECKS)
@pytest.mark.parametrize(
    "spoil", [torch.zeros_like, torch.conj, lambda x: x.mT], ids=["zero", "conjugate", "transposed"]
)
def test_a_wrong_forward_mode_is_caught_in_torch(which, spoil):
    kernel = in_torch(inv, inv_backward, lambda *kept: spoil(inv_tangent(*kept)).clone())
    run = functools.partial(BOTH_CHECKS[which], kernel, dtypes=["complex128"])
    run(gradients="reverse")
    with pytest.raises(AssertionError, match="fails on gradients: in forward mode"):
        run()


def test_a_wrong_forward_mode_is_caught_in_jax():
    kernel = jax.custom_jvp(lambda a: inv(a))
    kernel.defjvps(lambda change, x, a: inv_tangent(a, x, change.mT))
    with pytest.raises(AssertionError, match="in forward mode"):
        check_function(kernel, inv, "a(n,n)", xp=jnp, gradients="forward")


@pytest.mark.parametrize(
    ("kernel", "xp", "name"),
    [
        (lambda x, y: (x * y).detach(), torch, "x"),
        (lambda x, y: x * y.detach(), torch, "y"),
        (lambda x, y: x * jax.lax.stop_gradient(y), jnp, "y"),
    ],
)
@pytest.mark.parametrize("signature", ["x(n), y(n)", "x(n), y[n]"])
def test_a_detached_input_is_a_silent_zero(kernel, xp, name, signature):
    with pytest.raises(AssertionError, match=f"in {name} is wrong.*silent zero"):
        check_function(kernel, lambda x, y: x * y, signature, xp=xp)


def test_jax_without_double_precision():
    with jax.enable_x64(False):
        options = {"xp": jnp, "dtypes": None}
        check_function(jnp.sin, lambda x: jnp.sin(x), "x(n)", **options)
        with pytest.raises(AssertionError, match="fails on gradients"):
            check_function(in_jax(jnp.sin, lambda x, y, seed: seed), jnp.sin, "x(n)", **options)


@pytest.mark.parametrize("inputs", [None, {"x": np.linspace(-10, 10, 41) + 0.1}])
def test_every_branch_is_differentiated(inputs):
    def relu6(x):
        return x.clamp(0, 6)

    options = {"inputs": inputs, "sizes": None, "skip": ["ties"]}
    check_function(relu6, relu6, "x()", **options)
    with pytest.raises(AssertionError, match="fails on gradients"):
        check_function(in_torch(relu6, lambda x, y, seed: seed * (x > 0)), relu6, "x()", **options)


@pytest.mark.parametrize("fill", [-np.inf, -1e30])
def test_the_fill_of_a_mask_hides_no_derivative(fill):
    def masked(a):
        return torch.where(torch.ones(2, 2, dtype=torch.bool).tril(), a, fill)

    check_function(masked, masked, "a(n,n)")
    with pytest.raises(AssertionError, match="silent zero"):
        check_function(in_torch(masked, lambda a, y, seed: 0 * seed), masked, "a(n,n)")


def test_a_jump_has_no_derivative_to_get_wrong():
    def by_svd(a):
        u, _, vh = torch.linalg.svd(a)
        return u @ vh

    check_function(lambda a: cw.linalg.polar(a).U, by_svd, "a(n,n)", sizes=[3])


def test_the_message_has_the_direction_and_the_seed():
    kernel = in_torch(inv, WRONG_BACKWARD["transposed"][0])
    with pytest.raises(AssertionError, match=r"^Kernel\.apply fails") as caught:
        check_function(kernel, inv, "a(n,n) -> x(n,n)")
    words, _, code = str(caught.value).partition("\n\n")
    exec(textwrap.dedent(code), names := {})
    a = names["a"].requires_grad_()
    for function, said in (kernel, "it gives"), (inv, "differences give"):
        (gradient,) = torch.autograd.grad(function(a), a, names["x_seed"])
        assert f"{said} {(gradient * names['a_direction']).sum():.12g}"[:-4] in words


def test_a_backward_pass_must_not_write_to_its_seed():
    kernel = in_torch(lambda x: 2 * x, lambda x, y, seed: seed.mul_(2))
    with pytest.raises(AssertionError, match="it wrote to a seed"):
        check_function(kernel, lambda x: 2 * x, "x(n)")


def test_a_backward_pass_that_ignores_strides_is_caught():
    def as_dense(x):
        return x.as_strided(x.shape, torch.empty(x.shape).stride()) if all(x.stride()) else x

    kernel = in_torch(torch.sin, lambda x, y, seed: x.cos() * as_dense(seed))
    with pytest.raises(AssertionError, match="in the layout 'fortran'"):
        check_function(kernel, torch.sin, "x(n)")
    check_function(kernel, torch.sin, "x(n)", skip=["layouts"])


def careful_logarithm():
    """Its rule drops the terms that would divide by a gap of zero."""

    def backward(a, y, seed):
        w, v = torch.linalg.eigh(a)
        gaps, rises = (x[..., :, None] - x[..., None, :] for x in (w, w.log()))
        slopes = torch.where(gaps == 0, 0, rises / gaps) + torch.diag_embed(1 / w)
        return v @ (slopes * (v.mT @ seed @ v)) @ v.mT

    return in_torch(pairs.logarithm, backward)


@pytest.mark.parametrize(
    ("kernel", "reference", "signature", "words"),
    [
        (pairs.logarithm, pairs.logarithm, "a(n,n)", "it gives nan"),
        (careful_logarithm(), pairs.logarithm, "a(n,n)", "is wrong"),
        (lambda x: x.relu() - (-x).relu(), lambda x: x * 1, "x(n)", "is wrong"),
        (lambda x: (x * x).sum(-1).sqrt() ** 2, lambda x: (x * x).sum(-1), "x(n)", "it gives nan"),
        (
            in_torch(
                lambda x: x.amax(-1),
                lambda x, y, seed: (x > x.flip(-1)) * seed[..., None],
            ),
            lambda x: x.amax(-1),
            "x(n)",
            "silent zero",
        ),
    ],
    ids=["0/0", "masked gaps", "two kinks", "root of zero", "strict maximum"],
)
def test_a_fault_that_shows_only_at_ties(kernel, reference, signature, words):
    options = {"inputs": pairs.DEFINITE} if signature.startswith("a") else {}
    check_function(kernel, reference, signature, skip=["ties"], **options)
    with pytest.raises(AssertionError, match=f"fails on ties.*{words}"):
        check_function(kernel, reference, signature, **options)


@pytest.mark.parametrize(
    "name", ["logarithm", "eigvalsh", "sort", "argmax", "length", "layer norm", "energy", "solve"]
)
def test_right_derivatives_pass_at_kinks_and_ties(name):
    sizes = [3] if "n" in PAIRS[name].signature.partition("->")[0] else None
    PAIRS[name].check("torch", gradients="both", sizes=sizes, skip=["batches"])


def test_a_derivative_whose_terms_cancel_may_be_noisy():
    inputs = {"x": [-7.097661, -7.3], "gain": [1.5, -0.8]}
    for seed in range(4):
        PAIRS["layer norm"].check("torch", gradients=True, inputs=inputs, seed=seed, skip="layouts")


def test_free_signs_do_not_show_in_derivatives():
    PAIRS["svd"].check("torch", gradients=True, sizes=[(3, 2)], skip=["ties", "batches", "layouts"])
    signature, reference, kernels, options = PAIRS["eigh"]

    def frozen(a):
        values, vectors = kernels["torch"](a)
        return values, vectors.detach()

    with pytest.raises(AssertionError, match="in reverse mode the derivative of w and V"):
        check_function(frozen, reference, signature, **options)


def test_signs_that_the_library_chooses_are_differentiated_as_they_are():
    """mpmath's are cellwise's, and so are no use here."""

    def basis(a):
        return torch.linalg.qr(a).Q

    check_function(basis, basis, "a(n,n)", skip=["ties"])
    with pytest.raises(AssertionError, match="fails on gradients"):
        check_function(lambda a: steeper(basis(a)), basis, "a(n,n)")


def test_a_reference_that_cannot_be_traced_is_differenced_in_double_precision():
    def reference(x):
        return scipy.special.i0(np.sort(x.numpy(), axis=-1))

    def kernel(x, error=0):
        y = torch.special.i0(x.sort(-1).values)
        return y + error * (y - y.detach())

    check_function(kernel, reference, "x(n)", sizes=[3], dtypes=["float64", "float32"])
    with pytest.raises(AssertionError, match="fails on gradients"):
        check_function(functools.partial(kernel, error=1e-6), reference, "x(n)")


def test_there_must_be_something_to_differentiate():
    with pytest.raises(ValueError, match="gradients needs a floating input and a floating result"):
        check_function(lambda x: x > 0, lambda x: x > 0, "x(n)")
    with pytest.raises(ValueError, match="gradients needs a square size"):
        check("svd", lambda a: torch.linalg.svd(a), sizes=[(4, 3)])


steeper = in_torch(torch.clone, lambda x, y, seed: seed * (1 + 1e-6))


@pytest.mark.parametrize("name", [name for name in DEFINITIONS if name != "matrix_rank"])
def test_every_operation_passes_and_can_fail(name, monkeypatch):
    monkeypatch.setenv("CELLWISE_COMPILE", "0")
    right = getattr(cw.linalg, name, None) or getattr(cw, name)

    def wrong(*arguments, **options):
        results = cw.testing._arrays.parts(right(*arguments, **options))
        return [steeper(y) if y.requires_grad else y for y in results]

    check(name, right, level="contract", skip=["layouts", "scales", "failure", "determinism"])
    with pytest.raises(AssertionError, match=f"{name} fails on gradients"):
        check(name, wrong)


def test_at_the_level_of_accuracy_a_tie_may_give_nan_but_no_wrong_number():
    others = ["layouts", "scales", "failure", "conventions", "determinism"]
    check("eigh", torch.linalg.eigh, sizes=[3])
    with pytest.raises(AssertionError, match=r"eigh fails on ties.*it gives nan"):
        check("eigh", torch.linalg.eigh, sizes=[3], level="contract", skip=others)
    with pytest.raises(AssertionError, match="logmh fails on ties"):
        check("logmh", careful_logarithm())
