"""A service that three people share, each with an API key. A test's arrays go when it ends."""

from urllib.parse import quote

import numpy as np
import pytest

from support import Keyed, Service, npy
from teleflop.db.api_keys import ApiKeys


@pytest.fixture(scope="session")
def lab(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("lab"), device) as service:
        service.keys = ApiKeys(service.redis_url)
        yield service


class Person(Keyed):
    def __init__(self, lab, name, **quotas):
        super().__init__(lab.url, lab.keys.create(name, quotas))
        self.name = name

    def store(self, value, alias=None, size=3):
        query = f"alias={quote(alias, safe='')}" if alias else ""
        return self.upload(npy(np.full(size, value / size)), query)["ref"]

    def patch(self, ref, **change):
        reply = self.request("PATCH", path(ref), change)
        assert reply.status == 200, reply.data
        return reply.json()

    def sum(self, ref):
        return round(self.result("asum", {"x": ref})["data"][0], 6)

    def listed(self, only=None):
        items = self.get(f"/v1/arrays?limit=1000{f'&only={only}' if only else ''}")["items"]
        return [array["ref"] for array in items]

    def lacks(self, ref):
        return self.request("GET", path(ref)).status == 404


@pytest.fixture(scope="session")
def people(lab):
    return [Person(lab, name) for name in ("ada", "bob", "Eve K@lab.x")]


@pytest.fixture
def ada(people):
    yield people[0]
    for person in people:
        person.request("POST", "/v1/arrays/delete", {"refs": person.listed()})


@pytest.fixture
def bob(people):
    return people[1]


@pytest.fixture
def eve(people):
    return people[2]


def path(ref, ending=""):
    return f"/v1/arrays/{quote(ref, safe='@/')}{ending}"
