"""Clients that are generated from the live spec compile, and call a real service.

They are made and run by the very commands of docs/clients.md.
"""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from e2e.generated import tools
from support import ROOT, TELEFLOP, Service, problem

LANGUAGES = {
    "curl": (tools.for_curl, "sh"),
    "Python": (tools.for_python, "py"),
    "TypeScript": (tools.for_typescript, "ts"),
    "Go": (tools.for_go, "go"),
    "Java": (tools.for_java, "java"),
}
HARMLESS = re.compile(
    r"OpenAPI 3.1 support is still in beta"
    r"|Failed to get the schema name: null"  # for the null of a reply's optional field
    r"|\(reserved word\) cannot be used as \w+ name. Renamed"
)
ODD = 2**53 + 1


class Project:
    """A user's folder, in which the commands of one section of the page have made a client."""

    def __init__(self, language, folder, url):
        prepare, self.suffix = LANGUAGES[language]
        self.folder, self.environment = folder, prepare(folder)
        page = (ROOT / "docs/clients.md").read_text()
        sections = re.split(r"^## ", page, flags=re.MULTILINE)
        (section,) = (each for each in sections if each.startswith(f"{language}\n"))
        blocks = re.findall(r"```\w+\n(.*?)```", sections[0] + section, re.DOTALL)
        *set_up, self.program, self.command = blocks
        done = self.shell("".join(set_up), TELEFLOP_URL=url)
        self.log = done.stdout + done.stderr

    def shell(self, script, **variables):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.folder,
            env=self.environment | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
        return done

    def run(self, program, **variables):
        (self.folder / f"main.{self.suffix}").write_text(program)
        return self.shell(self.command, **variables).stdout


@pytest.fixture(scope="module")
def locked(device, tmp_path_factory):
    """The environment of a user whose service needs a key."""
    with Service(tmp_path_factory.mktemp("locked"), device) as service:
        create = [*TELEFLOP, "keys", "create", "tour", f"--data-dir={service.data_dir}"]
        key = subprocess.check_output(create, text=True).strip()
        yield {"TELEFLOP_URL": service.url, "TELEFLOP_KEY": key}


@pytest.fixture(scope="module")
def project(request, service, tmp_path_factory):
    return Project(request.param, tmp_path_factory.mktemp(request.param), service.url)


def in_languages(*names):
    return pytest.mark.parametrize("project", names, indirect=True)


@in_languages("Python", "TypeScript", "Go")
def test_the_generator_skips_no_route(project, api):
    warnings = re.findall(r".*\b(?:WARN|ERROR|Warning|Error)\b.*", project.log)
    assert not [line for line in warnings if not HARMLESS.search(line)]
    files = project.folder.glob(f"teleflop*/**/*.{project.suffix}")
    code = "".join(file.read_text() for file in files)
    called = Counter(re.findall(r"""["`](/[\w/{}]*)["`]""", code))
    routes = {path: len(methods) for path, methods in api.get("/openapi.json")["paths"].items()}
    assert {path: called[path] for path in routes} == routes


@in_languages("Python", "TypeScript", "Go", "Java", "curl")
def test_the_manuals_program_runs_with_a_key_and_without(project, service, locked):
    for variables in (locked, {"TELEFLOP_URL": service.url}):
        printed = project.run(project.program, **variables)
        assert [float(x) for x in re.findall(r"[\d.]+", printed)] == pytest.approx([1, 2])
        saved = project.folder / "inverse.npy"
        np.testing.assert_allclose(np.load(saved), [[0.4, -0.2], [-0.2, 0.2]])
        saved.unlink()


@in_languages("Python", "TypeScript", "Go")
def test_every_kind_of_call_works_and_every_value_survives(project, locked, api):
    tour = Path(__file__).with_name(f"tour.{project.suffix}").read_text()
    mismatch = api.request("POST", "/v1/ops/gemv", {"a": [[2, 1], [0, 4]], "x": [1, 2, 3]})
    assert json.loads(project.run(tour, **locked)) == {
        "bytes": list(range(256)),
        "range": [253, 254, 255],
        "copy": [1.0000000000000002],
        "specials": ["NaN", "-0.0"],
        "gemv": [8, 36],
        "gemm": [8, 12, 0, 32],
        "passed_back": [128, 256],
        "json_file": [8, 12, 0, 32],
        "form": [22],
        "solve": [1, 2],
        "rfft": [10, 0, -2, 2, -2, 0],
        "float_round": [float(np.float16(0.1))],
        "random": api.result("random", {"shape": [3], "seed": ODD})["data"],
        "seed": [str(ODD)],
        "sum": [str(ODD)],
        "bigint_mul": [str(ODD**2)],
        "text_file": f"{ODD**2}\n",
        "same_job": True,
        "loop": [3**5, 5],
        "refusal": [422, "shape_mismatch", problem(mismatch)["detail"]],
        "failure": ["failed", "singular_matrix"],
        "newest_job": "solve",
        "workers": 1,
        "deleted": "not_found",
        "without_key": "unauthorized",
    }
