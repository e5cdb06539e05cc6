import pytest

from benchmarks import harness


def scripted(*seconds):
    """A contender that returns, turn by turn, the time that it is said to have taken."""
    return iter(seconds).__next__


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    monkeypatch.setattr(harness, "best_time", lambda run, budget: run())
    monkeypatch.setattr(harness, "wait_for_quiet", lambda: None)


@pytest.mark.parametrize("has_floor", [False, True])
def test_each_contender_keeps_its_best_turn(has_floor):
    case = harness.Case(
        ours=scripted("checked", 3, 2),
        peers={"slow": scripted(10, 40), "fast": scripted(9, 5)},
        check=lambda result: None,
        floor=scripted(1, 7) if has_floor else None,
        peer_share=0.5,
    )
    result = harness.measure({}, case, budget=0, rounds=2)
    assert (result.seconds, result.peers, result.speedup) == (2, {"slow": 20, "fast": 10}, 5)
    assert result.floor == (1 if has_floor else None)


def test_a_wrong_result_is_not_timed():
    def check(result):
        raise AssertionError(result)

    with pytest.raises(AssertionError, match="wrong"):
        harness.measure({}, harness.Case(scripted("wrong"), {}, check), budget=0, rounds=1)
