"""The generators and compilers of clients. Each is installed once, into the user's cache."""

import os
import sys
from pathlib import Path

from support.programs import installed, program
from teleflop.settings import cache_dir

_PINS = Path(__file__).with_name("requirements.txt")
_NPM_PINS = ["typescript@7.1.2", "@types/node@20.19.43"]

# Each tool runs once, on code that runs once, so none of them should spend time on optimising.
_QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn256m -XX:-UsePerfData"
_QUICK_GO = "-trimpath '-gcflags=all=-N -l -dwarf=false' -ldflags=-w"


def for_curl(folder):
    """Each of these prepares a project's folder, and gives the environment to work in it."""
    return _on_path(program("curl", "curl"), program("jq", "jq"))


def for_python(folder):
    return _on_path(_generators() / "python")


def for_typescript(folder):
    environment = _with_java(program("node", "nodejs"), program("npm", "nodejs"))
    install = ["npm", "install", "--no-audit", "--no-package-lock", "--fetch-retries=0", *_NPM_PINS]
    home = installed("typescript", _NPM_PINS, [[*install, "--prefix", "."]], environment)
    (folder / "node_modules").symlink_to(home / "node_modules")
    (folder / "package.json").write_text('{"type": "module"}')
    return environment | {"npm_config_offline": "true"}


def for_go(folder):
    (folder / "tmp").mkdir()
    return _with_java(program("go", "go-nocgo")) | {
        "CGO_ENABLED": "0",
        "GOCACHE": str(cache_dir() / "go-build"),
        "GOFLAGS": _QUICK_GO,
        "GOGC": "400",
        "GOPROXY": "off",  # The client must build with the standard library alone.
        "GOTOOLCHAIN": "local",
        "TMPDIR": str(folder / "tmp"),  # Its downloads are temporary files.
    }


def for_java(folder):
    return _on_path(program("javac", "openjdk")) | {"JAVA_TOOL_OPTIONS": _QUICK_JAVA}


def _with_java(*programs):
    environment = _on_path(_generators() / "python", *programs, program("java", "openjdk"))
    return environment | {"JAVA_TOOL_OPTIONS": _QUICK_JAVA}


def _on_path(*programs):
    folders = [str(Path(each).parent) for each in programs]
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return inherited | {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])}


def _generators():
    """The programs of a virtual environment. It also has what the Python client imports."""
    pip = [sys.executable, "-m", "pip", "--python=bin/python", "--retries=1"]
    commands = [
        [sys.executable, "-m", "venv", "--without-pip", "."],
        [*pip, "install", "--quiet", "--no-deps", "--no-compile", "--requirement", _PINS],
    ]
    recipe = [_PINS.read_text(), sys.base_prefix, sys.version]
    return installed("generators", recipe, commands, _on_path()) / "bin"
