"""Packs the client's part of app/teleflop. A link would not survive a checkout on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        is_sdist = (root / "PKG-INFO").exists()
        source = root / "teleflop" if is_sdist else root.parents[1] / "app/teleflop"
        if not source.is_dir():
            raise FileNotFoundError(f"{source} is missing. Build from a whole checkout.")
        for path in source.rglob("*"):
            name = path.relative_to(source)
            is_left_out = any(map(name.is_relative_to, self.config["server-only"]))
            if path.is_file() and not is_left_out and "__pycache__" not in name.parts:
                build_data["force_include"][str(path)] = f"teleflop/{name.as_posix()}"
