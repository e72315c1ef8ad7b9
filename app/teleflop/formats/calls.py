"""The framing of a call and of its reply: a header in JSON, and then raw bytes."""

HEADER_LENGTH = "Inference-Header-Content-Length"
"""The HTTP header that gives the JSON's length, as in KServe's binary tensor extension."""
