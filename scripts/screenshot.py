"""Makes docs/dashboard.png from a real service with real jobs: python scripts/screenshot.py

It needs what the browser tests need.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.io import wavfile

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support import Service  # noqa: E402
from support.browser import chromium, visit  # noqa: E402

LONG_LOOP = {
    "state": {"total": 0.0},
    "times": 1000,
    "next": {"total": "more"},
    "steps": [
        {"id": "draws", "random": {"shape": [500_000], "seed": 1}},
        {"id": "part", "sum": {"x": "draws"}},
        {"id": "more", "elementwise": {"expr": "x + y", "args": {"x": "part", "y": "total"}}},
    ],
}


def furnish(service, folder):
    """Jobs and arrays that show each kind of row and picture, and a file to upload."""
    gpu, rng = service.client, np.random.default_rng(3)
    y, x = np.mgrid[-1:1:768j, -1:1:1024j]
    waves = sum(np.cos(24 * np.hypot(x - source, y)) for source in (-0.35, 0.35))
    seconds = np.arange(2**20) / 2**14
    notes = sum(np.sin(2 * np.pi * 440 * k * seconds) / k**2 for k in range(1, 18))
    sound = notes * np.exp(-(seconds % 16) / 5) + rng.normal(0, 0.01, seconds.shape)
    aperture = (abs(x) < 0.02) & (abs(y) < 0.025)

    def run(op, **fields):
        job = gpu.submit(op, **fields)
        service.api.get(f"/v1/jobs/{job.id}?wait=60")

    run("cholesky", a=[[1, 2], [2, 1]])
    gpu.upload(rng.normal(size=10**6).cumsum(), alias="walk")
    gpu.upload(
        np.dstack([np.cos(k * 14 * np.hypot(x, 0.75 * y) ** 2) ** 2 for k in (1, 1.2, 1.4)]),
        alias="rings",
    )
    gpu.upload(sparse.diags_array([1.0, 1, -4, 1, 1], offsets=[-12, -1, 0, 1, 12], shape=(60, 60)))
    run("fft", x=(aperture * (-1.0) ** np.indices(x.shape).sum(0)), axes=[0, 1])
    gpu.upload(waves, alias="two slits")
    wavfile.write(folder / "bell.wav", 2**14, sound.astype(np.float32))


def start_long_jobs(service):
    service.api.request("POST", "/v1/jobs", {"steps": [{"id": "walk", "repeat": LONG_LOOP}]})
    service.api.submit("bigint_pow", {"a": -3, "exponent": 10_001})


def main():
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), "cpu") as service:
        furnish(service, Path(folder))
        size, free_alias = {"width": 1280, "height": 600}, "404.*/@bell.wav"
        with (
            chromium() as browser,
            visit(browser, service.url, viewport=size, tolerate=free_alias) as page,
        ):
            page.get_by_label("Choose a file").set_input_files(Path(folder, "bell.wav"))
            page.get_by_role("button", name="View").wait_for()
            page.get_by_label("Op", exact=True).select_option("rfft")
            page.get_by_label("Label", exact=True).fill("overtones")
            page.get_by_role("button", name="Run", exact=True).click()
            page.get_by_text("Done in").wait_for()
            page.wait_for_timeout(3000)
            start_long_jobs(service)
            page.locator(".job").get_by_text(re.compile(r"^[4-9]\d%$")).wait_for(timeout=120_000)
            page.evaluate("scrollTo(0, 0)")
            page.mouse.click(640, 10)
            page.screenshot(path=ROOT / "docs/dashboard.png", full_page=True)


if __name__ == "__main__":
    main()
