"""The ops as methods. Editors and type checkers read _methods.pyi, which spells them out."""

from teleflop.client._ops import JOB_OPTIONS, OpMethods


class ClientOps(OpMethods, gives="NDArray[Any]", options=JOB_OPTIONS):
    """Each op runs as a job of its own, and gives its values."""


class PipelineOps(OpMethods, gives="Lazy"):
    """Each op adds a step, and gives lazy arrays."""
