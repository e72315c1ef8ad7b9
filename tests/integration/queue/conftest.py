import pytest

from support.stage import Stage
from teleflop.cli import embedded
from teleflop.db.client import RedisClient
from teleflop.settings import Settings


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queue")
    with embedded.reached(Settings(data_dir=folder)) as url:
        RedisClient(url).pipeline(("CONFIG", "SET", "appendfsync", "no"))
        yield url, folder


@pytest.fixture
def stage(server):
    stage = Stage(*server)
    stage.redis.pipeline(("FLUSHALL",))
    yield stage
    stage.close()
