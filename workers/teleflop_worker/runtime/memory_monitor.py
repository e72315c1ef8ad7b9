"""How much memory is in use where a worker computes. Makes no CUDA context."""

import logging

import pynvml

from teleflop_worker.backends.host_memory import HostMemory
from teleflop_worker.runtime.devices import query_driver

log = logging.getLogger(__name__)


class MemoryMonitor:
    """For the GPU with this ordinal among the visible ones; without one, for the host."""

    def __init__(self, ordinal: int | None) -> None:
        self._host, self._handle = HostMemory() if ordinal is None else None, None
        if ordinal is not None and (driver := query_driver()):
            try:
                pynvml.nvmlInit()
                # CUDA and NVML number the GPUs differently, so the bus says which is meant.
                self._handle = pynvml.nvmlDeviceGetHandleByPciBusId(driver.gpus[ordinal].bus_id)
            except pynvml.NVMLError as error:
                log.warning("The use of the GPU's memory cannot be shown: %s", error)

    def memory_used(self) -> int | None:
        if self._host:
            return self._host.read().used
        try:
            return int(pynvml.nvmlDeviceGetMemoryInfo(self._handle).used) if self._handle else None
        except pynvml.NVMLError:
            return None
