import os

import pytest

from e2e.languages.harness import FlakyProxy
from support import Service
from teleflop.db.api_keys import ApiKeys


@pytest.fixture(scope="package")
def service(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("languages"), device) as service:
        yield service


@pytest.fixture(scope="package")
def proxy(service):
    with FlakyProxy(service.api) as proxy:
        yield proxy


@pytest.fixture(scope="package")
def environment(service, proxy):
    """For a program that uses a service with API keys. See FlakyProxy for TELEFLOP_FLAKY_URL."""
    key = ApiKeys(service.redis_url).create("languages", {})
    own = {"URL": service.url, "KEY": key, "FLAKY_URL": proxy.url}
    return os.environ | {f"TELEFLOP_{name}": value for name, value in own.items()}
