"""Calls: a job's inputs and outputs as raw bytes, in one request and its reply."""
