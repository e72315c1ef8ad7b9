"""Schemathesis makes requests from the live spec, valid and not.

--long adds its other phases and ten times the requests. FUZZ_SEED gives other requests.
"""

import importlib.util
import os
import subprocess
import sys

import pytest

from support import ROOT
from support.programs import missing
from teleflop.ops import CATALOGUE

CHECKS = [
    "not_a_server_error",
    "no_job_fails_by_our_fault",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
SMALL_LIMITS = {
    "TELEFLOP_MAX_ARRAY_BYTES": "1MiB",
    "TELEFLOP_MAX_EXPANDED_BYTES": "1MiB",
    "TELEFLOP_MAX_ELEMENTS": "100000",
    "TELEFLOP_MAX_DIGITS": "10000",
    "TELEFLOP_MAX_STEPS": "50",
}
# Listing the edge cases of a pipeline, which holds every op, would take minutes. One handler serves
# every form, so the short run takes a few of them, and the long one a few requests for each.
CONFIG = """
generation.max-examples = {examples}

[[operations]]
include-name-regex = "POST /v1/(jobs|plans)$"
phases.coverage.enabled = false

[[operations]]
include-path-regex = "/files$"
phases.coverage.enabled = false
generation.max-examples = 5
"""


@pytest.mark.timeout(7200)
def test_no_request_gets_a_500_or_a_reply_outside_the_spec(start_service, tmp_path, long):
    if not importlib.util.find_spec("schemathesis"):
        missing("schemathesis is not installed: pip install '.[test]'")
    service = start_service(**SMALL_LIMITS)
    ids = [
        service.api.submit("eye", {"n": 2}, "wait=60")["id"],
        service.api.upload(b"[[1, 2], [3, 4]]")["ref"],
        service.api.request("POST", "/v1/uploads?size=1").json()["id"],
    ]
    options = {
        "checks": ",".join(CHECKS),
        "phases": "examples,coverage,fuzzing,stateful" if long else "fuzzing",
        "seed": os.environ.get("FUZZ_SEED", 1),
        "generation-database": "none",
        "suppress-health-check": "all",
        "request-timeout": 90,
        "warnings": "off",
    }
    if not long:
        options["exclude-path-regex"] = "/(?!gemm|elementwise|random/|pad)[^/]+/files"
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(examples=30 if long else 3))
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{service.url}/openapi.json",
            "--no-shrink",
        ]
        + [f"--{name}={value}" for name, value in options.items()],
        cwd=tmp_path,
        env=os.environ
        | {"SCHEMATHESIS_HOOKS": str(ROOT / "tests/e2e/fuzz_hooks.py"), "FUZZ_IDS": " ".join(ids)},
        timeout=None if long else 280,
    )
    assert done.returncode == 0
    jobs = service.api.get("/v1/jobs?limit=1000")["items"]
    reached = {job["op"] for job in jobs}
    assert len(reached) > len(CATALOGUE) / 2, "too few requests got as far as a worker"
