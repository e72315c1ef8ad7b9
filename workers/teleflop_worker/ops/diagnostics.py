"""What a job's steps report besides their outputs: warnings, and deferred checks."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from teleflop.errors import TeleflopError
from teleflop.jobs import JobWarning

_MAX_PENDING = 256  # so that a long loop does not pile them up


class Diagnostics:
    def __init__(self, download: Callable[[Any], NDArray[Any]]) -> None:
        self._download = download
        self._pending: list[tuple[str, Any, Callable[[NDArray[Any]], None]]] = []
        self._warnings: dict[tuple[str, str], JobWarning] = {}
        self.step = ""
        """The id of the step that is running."""

    def warn(self, code: str, detail: str) -> None:
        """Of a step in a loop, the first warning with each code is kept."""
        detail = f"Step {self.step}: {detail}" if self.step else detail
        self._warnings.setdefault((self.step, code), JobWarning(code, detail))

    def warnings(self) -> list[JobWarning]:
        return list(self._warnings.values())

    def saved(self) -> list[tuple[str, JobWarning]]:
        """Each warning, after its step."""
        return [(step, warning) for (step, _), warning in self._warnings.items()]

    def restore(self, saved: list[tuple[str, JobWarning]]) -> None:
        self._warnings = {(step, warning.code): warning for step, warning in saved}

    def check_later(self, array: Any, check: Callable[[NDArray[Any]], None]) -> None:
        """Have `check` see a small array, and perhaps raise, without waiting for the device now."""
        self._pending.append((self.step, array, check))
        if len(self._pending) > _MAX_PENDING:
            self.run_checks()

    @property
    def has_checks(self) -> bool:
        return bool(self._pending)

    def run_checks(self) -> None:
        pending, self._pending = self._pending, []
        for step, array, check in pending:
            try:
                check(self._download(array))
            except TeleflopError as error:
                error.step = step or None
                raise
