"""What Redis holds of a job's checkpoint, as its worker sees that."""

import secrets
from collections.abc import Sequence

from teleflop.db.client import RedisClient


class CheckpointRecords:
    """No method waits for a Redis that is away: it raises, and the job goes on."""

    def __init__(self, client: RedisClient, worker: str, job_id: str, last: bytes | None) -> None:
        self._client, self._worker, self._job_id = client, worker, job_id
        self.last = last
        """The record of the checkpoint from which the job can go on."""

    def new_blob(self) -> str:
        """A name by which `is_in_checkpoint` in blobs.lua finds the job."""
        return f"{self._job_id}-{secrets.token_hex(8)}"

    def draft(self, blob: str) -> None:
        self._call("draft_output", blob=blob)

    def record(self, record: bytes, blobs: Sequence[str]) -> bool:
        """Replace the last checkpoint. False means that the job is no longer this worker's."""
        if is_recorded := bool(self._call("record_checkpoint", record=record, blobs=blobs)):
            self.last = record
        return is_recorded

    def abandon(self, blobs: Sequence[str]) -> None:
        self._call("end_checkpoint", blobs=blobs)

    def forget(self) -> None:
        self.last = None
        self._call("forget_checkpoint")

    def _call(self, command: str, /, **arguments: object) -> object:
        return self._client.call(command, worker=self._worker, id=self._job_id, **arguments)
