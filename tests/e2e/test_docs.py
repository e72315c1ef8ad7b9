"""The docs say what is so: their programs run, and their tables are complete."""

import json
import re
import runpy

import pytest

from support import ROOT
from teleflop import TeleflopError
from teleflop.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, *names):
    return [
        pytest.param(block, id=f"{name}-{index}")
        for name in names
        for index, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", read(name), re.DOTALL)
        )
    ]


def read(name):
    return (ROOT / name).read_text()


def test_the_reference_is_what_the_catalogue_gives():
    is_current = runpy.run_path(ROOT / "scripts/reference.py")["page"]() == read("docs/ops.md")
    assert is_current, "run: python scripts/reference.py > docs/ops.md"


@pytest.mark.parametrize(
    "program",
    blocks(
        "python", "README.md", "docs/python.md", "docs/http.md", "docs/sparse.md", "docs/names.md"
    ),
)
@pytest.mark.filterwarnings("error::teleflop.TeleflopWarning")
def test_each_python_program_runs(service, monkeypatch, program):
    monkeypatch.setenv("TELEFLOP_URL", service.url)
    exec(program, {})
    assert service.api.get("/v1/jobs?limit=1")["items"][0]["status"] == "succeeded"


@pytest.mark.parametrize("pipeline", blocks("json", "docs/pipelines.md"))
def test_each_pipeline_runs(api, pipeline):
    job = api.request("POST", "/v1/jobs?wait=60", pipeline).json()
    assert list(job["outputs"]) == json.loads(pipeline)["outputs"]


def test_the_schedule_is_the_one_that_is_shown(api):
    section = read("docs/pipelines.md").partition("### The schedule")[2]
    pipeline, schedule = re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)[:2]
    assert api.request("POST", "/v1/plans", pipeline).json()["schedule"] == json.loads(schedule)


def test_every_setting_and_every_error_is_listed():
    tables = "".join(read(f"docs/{page}.md") for page in ("running", "files", "pipelines"))
    assert not [name for name in Settings.model_fields if f"_{name.upper()}`" not in tables]
    codes = TeleflopError._by_code.items()
    assert not [c for c, kind in codes if f"`{c}` | {kind.status}" not in read("docs/http.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ], anchor
