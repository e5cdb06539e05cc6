from conformance import support


def test_the_support_table_is_current():
    page = support.PAGE.read_text(encoding="utf-8")
    assert page == support.updated_page(), "run python -m conformance.support"
