"""A gateway's view of the memory that the workers of its host share with it."""

from teleflop.errors import NotFound, quoted
from teleflop.queue.jobs import Jobs
from teleflop.storage import shared
from teleflop.storage.shared import SharedBuffer, SharedMemory


class HostLink:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self.memory: SharedMemory | None = None
        self._addresses: set[str] = set()

    async def refresh(self) -> None:
        """Workers come and go, and their memory goes with their supervisor."""
        self._addresses = addresses = await self._jobs.shared_memories()
        if not (self.memory and self.memory.address in addresses):
            self.memory = next(filter(None, map(shared.attach, sorted(addresses))), None)

    def reaches_all_workers(self, memory: SharedMemory) -> bool:
        return self._addresses == {memory.address}

    def open(self, id: str, owner: str, use: str) -> SharedBuffer:
        """A buffer that was lent to this owner, for "inputs" or for "outputs"."""
        buffer = self.memory.open(id) if self.memory else None
        if buffer is None or not buffer.is_lent_to(f"{use} {owner}"):
            raise NotFound(
                f"There is no buffer {quoted(id, 100)} of {use} on this gateway's host. "
                f"One lasts {shared.UNHELD_SECONDS:g} s while it is not used. Make the call again.",
                field="buffer",
            )
        return buffer


def lend(buffer: SharedBuffer, owner: str, use: str) -> None:
    buffer.lend(f"{use} {owner}")
    buffer.renew()
