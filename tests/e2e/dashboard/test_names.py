"""Arrays' names, columns, lifetimes and readers."""

import csv
import re
from urllib.parse import urlencode

import numpy as np

from e2e.dashboard.parts import MARKUP, REFUSED, button, downloaded, look_at, run, sign_in, tile
from support import Keyed, npy
from support.browser import expect, visit
from teleflop.db.api_keys import ApiKeys


def test_a_tables_columns_are_shown_and_saved_by_name(page, api):
    table = f"time,{MARKUP}\n".replace('"', "'") + "".join(f"{n},{n * n}\n" for n in range(5))
    names = table.partition("\n")[0].split(",")
    dialog = look_at(page, api.upload(table.encode()))
    expect(dialog.locator("th")).to_have_text(names)
    expect(dialog.locator(".columns bdi")).to_have_text(names)
    dialog.get_by_label("Show").select_option(names[1])
    expect(dialog).to_contain_text("From 0 to 16.")
    expect(page.locator("main img")).to_have_count(0)
    with downloaded(page, "csv").path().open() as file:
        assert next(csv.reader(file)) == names


def test_an_array_is_named_kept_and_shared_and_its_reader_can_only_use_it(browser, keyed_service):
    service = keyed_service
    keys = ApiKeys(service.redis_url)
    ada, bob = (Keyed(service.url, keys.create(name, {})) for name in ("ada", "bob"))
    older = ada.upload(npy(np.ones(2)), urlencode({"alias": MARKUP}))
    array = ada.upload(npy(np.array([3.0, 4])))

    with visit(browser, service.url, tolerate=REFUSED.format("401|422")) as page:
        sign_in(page, ada.key)
        dialog = look_at(page, array)
        dialog.get_by_label("Name").fill(MARKUP)
        dialog.get_by_label("Keep").select_option("Until it is deleted")
        dialog.get_by_label("Share with").fill("bob, nobody")
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("That name is taken")
        button(dialog, "Apply").click()
        expect(dialog.locator(".problem.bad")).to_contain_text("nobody")
        assert ada.get(f"/v1/arrays/{older['ref']}")["alias"] == MARKUP
        dialog.get_by_label("Share with").fill("bob")
        page.keyboard.press("Enter")
        expect(dialog.get_by_role("heading")).to_contain_text(MARKUP)
        stored = ada.get(f"/v1/arrays/{array['ref']}")
        assert (stored["alias"], stored["shared_with"], stored.get("expires_at")) == (
            MARKUP,
            ["bob"],
            None,
        )
        page.keyboard.press("Escape")
        page.get_by_text("Named", exact=True).click()
        expect(page.locator(".tile")).to_have_text([re.compile(f"{re.escape(MARKUP)}.*shared")])

        button(page, "Forget API key").click()
        sign_in(page, bob.key)
        page.get_by_text("Shared with you").click()
        expect(tile(page, array)).to_contain_text("from ada")
        expect(look_at(page, array)).to_contain_text("Shared byada")
        expect(dialog.locator(".danger, .settings")).to_have_count(0)
        button(dialog, "Use as operand").click()
        expect(run(page, "nrm2").get_by_role("cell")).to_have_text(["5"])
        expect(page.locator("main img")).to_have_count(0)
