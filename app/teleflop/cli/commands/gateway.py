"""`teleflop gateway`: the HTTP side alone."""

from teleflop.cli.options import with_settings
from teleflop.settings import Settings


@with_settings("redis_url", "data_dir", "host", "port")
def command(settings: Settings) -> None:
    """Run a gateway alone. It shares its Redis server and its data folder with the workers."""
    from teleflop.cli import listening
    from teleflop.db.client import require_permissions
    from teleflop.gateway import server

    require_permissions(settings.redis_url)
    with listening.listen(settings) as (listener,):
        print(f"The gateway is listening at {listening.url(listener, settings)}", flush=True)
        server.serve(settings, listener)
