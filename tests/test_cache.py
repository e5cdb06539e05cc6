import ctypes
import os
import stat
import subprocess
import sys
import time

import pytest

from cellwise._runtime import _cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLWISE_CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    while _cache._substitutes:
        _cache._substitutes.popitem()[1].cleanup()


def fetch(content, key=("key",)):
    return _cache.cached_bytes(key, ".bin", lambda: content)


def test_an_entry_is_built_once():
    assert [fetch(b"first"), fetch(b"second")] == [b"first", b"first"]


def test_the_parts_of_a_key_do_not_run_together():
    keys = [("ab", "c"), ("a", "bc"), ("abc",), ("abc", "")]
    assert [fetch(bytes([i]), key) for i, key in enumerate(keys)] == [b"\0", b"\1", b"\2", b"\3"]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b"x" + b[1:]])
def test_a_damaged_entry_is_built_again(damage):
    path = _cache.cached_file(["key"], ".bin", lambda: b"first")
    path.write_bytes(damage(path.read_bytes()))
    assert [fetch(b"second"), fetch(b"third")] == [b"second", b"second"]


def test_a_failed_build_leaves_nothing(folder):
    with pytest.raises(ZeroDivisionError):
        _cache.cached_bytes(["key"], ".bin", lambda: 1 / 0)
    assert list(folder.iterdir()) == []


def test_only_the_user_has_access(folder):
    path = _cache.cached_file(["key"], ".bin", lambda: b"code")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_directory_that_others_can_write_is_not_read(folder):
    fetch(b"planted")
    folder.chmod(0o777)
    with pytest.warns(RuntimeWarning, match="other users can write.*CELLWISE_CACHE_DIR"):
        assert fetch(b"own") == b"own"
    assert fetch(b"again") == b"own"  # Still cached, and with no second warning.


def test_the_directory_of_another_user_is_refused(folder, monkeypatch):
    fetch(b"planted")
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    with pytest.raises(PermissionError, match="another user"):
        _cache._private(str(folder))


def test_a_full_disk_costs_one_warning(folder, monkeypatch):
    replace = os.replace

    def full(source, target):
        if target.parent == folder:
            raise OSError("No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", full)
    with pytest.warns(RuntimeWarning, match="No space left"):
        assert fetch(b"first") == b"first"
    assert fetch(b"second") == b"first"
    assert list(folder.iterdir()) == []


def test_with_nowhere_to_write_only_a_file_is_refused(folder, monkeypatch):
    folder.write_text("a file in its place")
    monkeypatch.setattr("tempfile.tempdir", os.devnull)
    with pytest.warns(RuntimeWarning, match="files cannot be written"):
        assert fetch(b"built") == b"built"
    with pytest.raises(OSError, match=r"files cannot be written.*TMPDIR"):
        _cache.cached_file(["key"], ".so", lambda: b"built")


def test_the_default_directory_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.delenv("CELLWISE_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert _cache.directory() == str(tmp_path / "xdg/cellwise")
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert _cache.directory() == str(tmp_path / ".cache/cellwise")


def test_a_cached_library_loads(tmp_path):
    def build():
        command = [os.environ.get("CXX", "c++"), "-shared", "-xc++", "-", "-o", tmp_path / "a.so"]
        subprocess.run(command, input=b'extern "C" int answer() { return 42; }', check=True)
        return (tmp_path / "a.so").read_bytes()

    assert ctypes.CDLL(_cache.cached_file(["key"], ".so", build)).answer() == 42


RACER = """
import sys
import time
from cellwise._runtime import _cache
print(flush=True)
sys.stdin.read()
for i in range(40):
    content = bytes([i]) * 200_000
    path = _cache.cached_file([str(i)], ".bin", lambda: content)
    assert path.read_bytes().startswith(content)
"""


def test_racing_processes_see_whole_entries(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", RACER], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
        racer.stdout.close()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert [path.suffix for path in folder.iterdir()] == [".bin"] * 40


def aged(key, seconds, size=300_000):
    path = _cache.cached_file([key], ".bin", lambda: bytes(size))
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def test_the_entries_used_longest_ago_go_when_the_cache_is_full(monkeypatch):
    first, second, third = aged("a", 3000), aged("b", 2000), aged("c", 1000)
    monkeypatch.setenv("CELLWISE_CACHE_MB", "1")
    assert fetch(b"other", ["a"]) == bytes(300_000)
    newest = aged("d", 0)
    assert [x.exists() for x in (first, second, third, newest)] == [True, False, True, True]
    assert fetch(b"built again", ["b"]) == b"built again"


def test_eviction_spares_other_files_and_entries_in_use(folder, monkeypatch):
    old, in_use = aged("a", 1000), aged("b", 5)
    notes, abandoned = folder / "notes.bin", folder / "tmpabcd_123.partial"
    for path in notes, abandoned:
        path.write_bytes(b"text")
        os.utime(path, (0, 0))
    monkeypatch.setenv("CELLWISE_CACHE_MB", "0")
    newest = aged("c", 0)
    assert set(folder.iterdir()) == {in_use, notes, newest}
    assert not old.exists()


@pytest.mark.parametrize("text", ["1G", "-1", "nan"])
def test_a_limit_that_is_no_number_is_refused(text, monkeypatch):
    monkeypatch.setenv("CELLWISE_CACHE_MB", text)
    with pytest.raises(ValueError, match="CELLWISE_CACHE_MB must be a number of megabytes"):
        fetch(b"content")
