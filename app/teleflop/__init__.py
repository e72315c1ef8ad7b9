"""Lend a GPU to any program that can make an HTTP request."""
