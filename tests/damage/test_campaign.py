"""A slice of the campaign. For all of it: python -m tests.damage.campaign 10000"""

from tests.damage.campaign import campaign


def test_no_damaged_store_breaks_a_promise():
    outcomes, broken = campaign(96, seed=1)
    assert broken == []
    assert outcomes["reported"] > 48
