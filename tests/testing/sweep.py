"""Run `check_function` on correct kernels over many seeds: ``python -m tests.testing.sweep``.

Each failure must be a known fault of the library. It is shown once, and then left out by an option,
so that it hides no other. The exit status is 1 if anything else fails, or a known fault is gone.
"""

import argparse
import re
import sys
import time

from tests.testing.pairs import PAIRS

NO_EMPTY_BATCH = ("does not support zero-size batches", {"skip": ["empty"]})
NAN_IF_SINGULAR = ("fails on ties.*it gives nan", {"skip": ["ties"]})
# By function and library: what the message holds, and the options that leave it out.
KNOWN = {
    ("inv", "scipy"): [("in the layout 'byte-swapped'", {"skip": ["byte-swapped"]})],
    ("solve", "scipy"): [("can only convert an array of size 1", {"skip": ["shared", "crossed"]})],
    ("det", "scipy"): [("has dtype float64, not float32", {"dtypes": ["float64"]})],
    **{(name, "scipy"): [NO_EMPTY_BATCH] for name in ("cholesky", "eigh", "eigvalsh", "svd", "qr")},
    ("det", "torch"): [("fails on ties.*silent zero", {"skip": ["ties"]})],
    ("det", "jax"): [("fails on accuracy", {"sizes": [1, 2, 4]})],  # At 3×3 it sums cofactors.
    ("expm", "scipy"): [("fails on accuracy", {"rtol": 3e-5})],
    ("expm", "jax"): [("fails on accuracy", {"rtol": 1e-3})],
    **{("qr", xp): [NAN_IF_SINGULAR] for xp in ("torch", "jax")},
}


def failure_of(name, library, **options):
    try:
        PAIRS[name].check(library, gradients=library in ("torch", "jax"), **options)
    except AssertionError as error:
        return str(error)
    return None


def sweep(name, library, seeds):
    """Print a row, and return whether all is accounted for."""
    options, is_sound = {"skip": []}, True
    for pattern, remedy in KNOWN.get((name, library), ()):
        found = (failure_of(name, library, seed=seed, **options) or "" for seed in seeds)
        if not any(re.search(pattern, x) for x in found):
            print(f"{name} of {library} no longer fails with {pattern!r}")
            is_sound = False
        options |= remedy | {"skip": options["skip"] + remedy.get("skip", [])}
    start = time.process_time()
    failures = {seed: x for seed in seeds if (x := failure_of(name, library, seed=seed, **options))}
    seconds = (time.process_time() - start) / len(seeds)
    print(f"{name:14}{library:7}{seconds:5.1f} s  {len(failures)} of {len(seeds)} fail", flush=True)
    for seed, message in failures.items():
        print(f"seed {seed}: {message}")
    return is_sound and not failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--libraries", nargs="+", default=["numpy", "scipy", "torch", "jax"])
    parser.add_argument("--only", nargs="+", choices=PAIRS, default=PAIRS)
    given = parser.parse_args()
    chosen = [(x, xp) for xp in given.libraries for x in given.only if xp in PAIRS[x].kernels]
    verdicts = [sweep(*each, range(given.seeds)) for each in chosen]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
