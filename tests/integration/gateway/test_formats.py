"""The formats that are offered for an array are those in which it can be downloaded."""

import numpy as np
import pytest
from scipy import sparse

from support import npy, problem
from support.files import written
from teleflop.formats.options import Format


@pytest.mark.parametrize(
    ("body", "default"),
    [
        (npy(np.arange(3)), "npy"),
        (npy(np.ones((2, 2), complex)), "npy"),
        (npy(np.ones((2, 2, 5), np.uint8)), "npy"),
        (b"1" * 30, "decimal"),
        (written(sparse.save_npz, sparse.csr_array(np.eye(2))), "npz"),
    ],
    ids=["integers", "complex", "stack", "big integer", "sparse"],
)
def test_a_format_is_offered_if_and_only_if_it_downloads(api, body, default):
    ref, suffixes = api.upload(body)["ref"], {}
    for format in Format:
        if (reply := api.request("GET", f"/v1/arrays/{ref}/data?format={format}")).status == 200:
            suffixes[format] = reply.headers["Content-Disposition"].strip('"').rpartition(".")[2]
    offered = api.get(f"/v1/formats?ref={ref}")["items"]
    assert {each["format"]: each["suffix"] for each in offered} == suffixes
    assert offered[0]["format"] == default


def test_an_array_that_is_gone_has_none(api):
    assert problem(api.request("GET", "/v1/formats?ref=@nothing"))["code"] == "not_found"
