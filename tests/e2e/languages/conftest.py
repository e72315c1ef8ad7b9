import os

import pytest

from e2e.languages.harness import FlakyProxy
from support import Service
from teleflop.db.api_keys import ApiKeys


@pytest.fixture(scope="package")
def environment(device, tmp_path_factory):
    """For a program that uses a service with API keys. See FlakyProxy for TELEFLOP_FLAKY_URL."""
    with Service(tmp_path_factory.mktemp("languages"), device) as service:
        key = ApiKeys(service.redis_url).create("languages", {})
        with FlakyProxy(service.api) as proxy:
            own = {"URL": service.url, "KEY": key, "FLAKY_URL": proxy.url}
            yield os.environ | {f"TELEFLOP_{name}": value for name, value in own.items()}
