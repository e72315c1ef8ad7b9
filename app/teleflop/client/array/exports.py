"""Every way in which an Array's values leave it: as NumPy's arrays, numbers, text or a handle."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import INLINE_BYTES
from teleflop.client._remote_array import RemoteArray
from teleflop.client.array.base import Base
from teleflop.client.array.session import Session
from teleflop.errors import TeleflopWarning

_QUIET_BYTES = 16 * 2**20
_CPU = (1, 0)  # DLPack's device


def _conversion(convert: Callable[[Any], Any]) -> Any:
    def converted(self: "Exports") -> Any:
        if self.size != 1:
            raise TypeError(f"Only an array of one element is a number, and this has {self.size}.")
        return convert(self._on_host().item())

    return converted


class Exports(Base):
    __slots__ = ()

    def numpy(self) -> NDArray[Any]:
        """Download the values."""
        values = self._on_host()
        return values if values.nbytes > INLINE_BYTES and values.flags.owndata else values.copy()

    def persist(self, alias: str | None = None, ttl: int | None = None) -> RemoteArray:
        """Store the values as they are now, perhaps under an alias, and give their handle."""
        session: Session = self.device._session
        return session.persist(self._value, alias, ttl)

    def item(self: Any, *index: Any) -> Any:
        one = self.reshape(-1)[index] if len(index) == 1 else self[index] if index else self
        if one.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return one._on_host().item()

    def tolist(self) -> Any:
        return self._on_host().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return self._on_host().tobytes(order)

    __int__, __float__, __complex__ = map(_conversion, (int, float, complex))

    def __reduce__(self) -> Any:
        """It is pickled as NumPy's array."""
        return self.numpy().__reduce__()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"The truth value of an array of {self.size} elements is ambiguous. "
                "Use a.any() or a.all()."
            )
        return bool(self._on_host())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("Only an integer array of shape () is an index.")
        return int(self)

    def __round__(self: Any, digits: int | None = None) -> Any:
        return round(self.item()) if digits is None else np.round(self, digits)

    def __str__(self) -> str:
        return self._text(" ", "") if self.shape else str(self._on_host())

    def __repr__(self) -> str:
        shape = f"shape={self.shape}, " * (not 0 < self.size <= np.get_printoptions()["threshold"])
        return f"Array({self._text(', ', 'Array(')}, {shape}dtype={self.dtype})"

    def __format__(self, spec: str) -> str:
        return format(str(self) if self.shape else self.item(), spec)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("The values are on the service, so they cannot be had without a copy.")
        self._note_download(allowed=not self.shape)
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy is False:
            raise BufferError("The values are on the service, and cannot be had without a copy.")
        self._note_download(allowed=self.nbytes <= INLINE_BYTES)
        return self.numpy().__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU  # which is where an export arrives

    def _on_host(self) -> NDArray[Any]:
        """A small base comes whole, so that a look at each of its elements is not a job."""
        session: Session = self.device._session
        base = self._storage.value
        if base.nbytes > INLINE_BYTES:
            return session.download(self._value)
        values: NDArray[Any] = session.download(base)
        for link in self._chain:
            values = link.on_host(values)
        return values

    def _note_download(self, *, allowed: bool) -> None:
        what = f"An array of {self.nbytes:,} bytes is being downloaded, to be worked on here."
        if self.device._session.refusals and not allowed:
            raise RuntimeError(f"{what} That is refused within no_downloads().")
        if self.nbytes > _QUIET_BYTES:
            warning = TeleflopWarning(f"{what} If you mean that, call x.numpy().", "download")
            warnings.warn(warning, stacklevel=3)

    def _text(self: Any, separator: str, prefix: str) -> str:
        """Of a large array, only the edges that NumPy shows come down."""
        options, shown = np.get_printoptions(), self
        edge, is_long = options["edgeitems"], self.size > options["threshold"]
        for axis, n in enumerate(self.shape):
            if is_long and n > 2 * edge + 1:
                shown = shown[(slice(None),) * axis + (np.r_[: edge + 1, n - edge : n],)]
        limit = {"threshold": 0} if is_long else {}
        return np.array2string(shown._on_host(), separator=separator, prefix=prefix, **limit)  # type: ignore[arg-type]
