"""``python -m tests.install [PYTHON ...]``: install as users do, and run the main jobs.

Each interpreter gets a clean environment outside the checkout for the sdist, for a wheel built from
the sdist, and for the git URL, which holds only what is committed. Each of these is a whole build.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_LARGEST_WHEEL = 15e6


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True)


def check_wheel(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.stat().st_size < _LARGEST_WHEEL
    assert {name.split("/")[0].split("-")[0] for name in names} == {"cellwise"}
    for needed in "py.typed", "include/cellwise/lu.hpp", "include/cuda/threads.hpp":
        assert f"cellwise/{needed}" in names, needed
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)


def check_install(python, source, sdist, folder):
    run(python, "-m", "venv", "env", cwd=folder)
    inside = folder / "env" / "bin" / "python"
    target = f"git+{ROOT.as_uri()}" if source == "git" else sdist
    if source == "wheel":
        run(inside, "-m", "pip", "wheel", "--quiet", "--no-deps", sdist, cwd=folder)
        (target,) = folder.glob("*.whl")
        check_wheel(target)
    run(inside, "-m", "pip", "install", "--quiet", "--no-cache-dir", target, cwd=folder)
    run(inside, "-I", ROOT / "tests" / "installed.py", cwd=folder)
    print(f"{python}, from the {source}: passed", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as top:
        run(sys.executable, "-m", "build", "--sdist", "--outdir", top, ROOT, cwd=top)
        (sdist,) = Path(top).glob("*.tar.gz")
        for python in sys.argv[1:] or [sys.executable]:
            for source in "wheel", "sdist", "git":
                check_install(python, source, sdist, Path(tempfile.mkdtemp(dir=top)))
