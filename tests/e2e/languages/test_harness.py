"""A test of retries proves nothing unless the first try fails."""

import pytest
import urllib3

from support import Keyed


@pytest.mark.parametrize("fault", ["429", "503", "broken", "lost"])
def test_a_request_fails_and_its_repeat_succeeds(environment, fault):
    api = Keyed(f"{environment['TELEFLOP_FLAKY_URL']}/{fault}", environment["TELEFLOP_KEY"])
    if fault.isdecimal():
        assert api.request("GET", "/v1/queue").status == int(fault)
    else:
        with pytest.raises(urllib3.exceptions.ProtocolError):
            api.request("GET", "/v1/queue")
    assert api.request("GET", "/v1/queue").status == 200


def test_a_slow_job_outlasts_its_wait(environment):
    api = Keyed(f"{environment['TELEFLOP_FLAKY_URL']}/slow", environment["TELEFLOP_KEY"])
    assert api.request("POST", "/v1/ops/asum?wait=60", {"x": [1]}).status == 202
