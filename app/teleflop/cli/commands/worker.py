"""`teleflop worker`: the computing side alone."""

from teleflop.cli.options import with_settings
from teleflop.settings import Settings


@with_settings("redis_url", "data_dir", "device", "workers")
def command(settings: Settings) -> None:
    """Run workers alone, one for each GPU, under a supervisor that replaces any that dies."""
    from teleflop_worker.runtime.supervisor import supervise

    supervise(settings)
