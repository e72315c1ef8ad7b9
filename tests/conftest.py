import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from support import Api, Service
from teleflop import Client
from teleflop.jobs import Device
from teleflop_worker.backends.factory import open_backend

pytest_plugins = ["support.lab", "support.scheduling", "support.server_fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "cuda"], default="cpu", help="what computes")
    parser.addoption("--long", action="store_true", help="the long forms of the endurance tests")


def pytest_configure():
    for name in [n for n in os.environ if n.startswith("TELEFLOP_") and "CACHE" not in n]:
        del os.environ[name]
    # The tests already fill every core, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A shell's background job ignores Ctrl-C, and would hand that on to the programs under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    if config.getoption("long"):
        for item in items:
            item.add_marker(pytest.mark.timeout(3600))
    if config.getoption("device") != "cuda":
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="needs a GPU: run with --device cuda"))


def pytest_terminal_summary(terminalreporter, config):
    """The long forms report what they measured with `record_property`."""
    if config.getoption("long"):
        terminalreporter.section("measured")
        for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
            for name, value in report.user_properties:
                terminalreporter.line(f"{name}: {value}")


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("device")


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("long")


@pytest.fixture(scope="session")
def backend(device):
    """The backend under test, in this process."""
    return open_backend(Device(device))


@pytest.fixture(scope="session")
def service(device, tmp_path_factory):
    """A real `teleflop serve` that the tests share. Those that harm one start their own."""
    with Service(tmp_path_factory.mktemp("service"), device) as service:
        yield service


@pytest.fixture
def start_service(device, tmp_path):
    """Starts services on one data folder, and stops them after the test."""
    started = []

    def start(*flags, **environment):
        started.append(Service(tmp_path, device, *flags, **environment))
        return started[-1]

    yield start
    for service in started:
        service.stop()


@pytest.fixture(scope="session")
def api(service):
    return Api(service.url)


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url) as client:
        yield client
