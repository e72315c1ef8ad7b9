"""Files and JSON, to and from arrays."""
