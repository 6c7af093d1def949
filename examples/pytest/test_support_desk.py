import asyncio
import re

import pytest
from support_desk import answer, triage


@pytest.mark.parametrize(
    ("message", "team"),
    [("I was charged twice.", "billing"), ("Where is my parcel?", "shipping")],
    ids=["billing", "shipping"],
)
def test_triage(message, team):
    assert triage(message) == team


def test_refunds_a_late_order():
    reply = asyncio.run(answer("Order 41, for $38, is two weeks late."))
    assert re.search(r"RF-\w{8}", reply)
