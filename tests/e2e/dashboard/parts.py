"""The parts of the page, and what a person does with them."""

REFUSED = r"Failed to load resource: the server responded with a status of ({})"
MARKUP = '<img src=x onerror="document.title=1">'
_DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of Object.entries(files))
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    const send = (type) => document.querySelector("h1").dispatchEvent(
        new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true }));
    return ["dragenter", "dragover", "drop"].map(send);
}"""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row(page, job):
    return page.locator(".job", has=page.locator(".toggle", has_text=job["id"][-6:]))


def tile(page, array):
    return page.locator(".tile", has_text=array["ref"][-6:])


def refresh(page):
    """As when one comes back to the window. It saves waiting for the next round."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def look_at(page, array):
    page.mouse.move(1, 1)
    refresh(page)
    tile(page, array).click()
    return page.get_by_role("dialog")


def run(page, op, fields=None):
    choose(page, op)
    if fields:
        page.get_by_label("Fields, as JSON").fill(fields)
    page.get_by_label("Fields, as JSON").press("Control+Enter")
    return page.locator(".outcome")


def endless_job(api):
    step = {"id": "more", "elementwise": {"expr": "x + 1", "args": {"x": "x"}}}
    loop = {"state": {"x": 0.0}, "times": 10**8, "next": {"x": "more"}, "steps": [step]}
    return api.request("POST", "/v1/jobs", {"steps": [{"id": "count", "repeat": loop}]}).json()


def cancel(api, job):
    api.request("POST", f"/v1/jobs/{job['id']}/cancel")


def status(api, job):
    return api.get(f"/v1/jobs/{job['id']}")["status"]


def await_refresh(page):
    """Until one round has both begun and ended."""
    for _ in range(2):
        page.wait_for_event("request", lambda request: request.url.endswith("/v1/queue"))


def click_in_place(page):
    """Wherever the pointer rests. A locator's own click would first follow its element."""
    page.mouse.down()
    page.mouse.up()


def sign_in(page, key):
    page.get_by_label("API key", exact=True).fill(key)
    page.keyboard.press("Enter")


def choose(page, op):
    page.get_by_label("Op", exact=True).select_option(op)


def drop(page, files):
    """Drops files, given as names and bytes, on the page's heading."""
    left_to_the_browser = page.evaluate(_DROP, {name: list(each) for name, each in files.items()})
    assert not any(left_to_the_browser)


def downloaded(page, format=None):
    """What the open array's Download button gives."""
    dialog = page.get_by_role("dialog")
    if format:
        dialog.get_by_label("Format").select_option(format)
    with page.expect_download() as download:
        button(dialog, "Download").click()
    return download.value
