"""What the routes work with."""

from dataclasses import dataclass

from starlette.requests import Request

from teleflop.gateway.offload import Offload
from teleflop.jobs import DEFAULT_OWNER
from teleflop.settings import Settings
from teleflop.store.arrays import Arrays
from teleflop.store.jobs import Jobs
from teleflop.store.scripts import AsyncScripts
from teleflop.store.site import Site
from teleflop.store.uploads import Uploads


@dataclass(frozen=True)
class Service:
    settings: Settings
    scripts: AsyncScripts
    site: Site
    arrays: Arrays
    uploads: Uploads
    jobs: Jobs
    offload: Offload

    @classmethod
    def open(cls, settings: Settings) -> "Service":
        scripts, site = AsyncScripts(settings.redis_url), Site.open(settings)
        arrays = Arrays(scripts, site.blobs)
        uploads, jobs = Uploads(scripts, arrays), Jobs(scripts, arrays)
        return cls(settings, scripts, site, arrays, uploads, jobs, Offload(site))


def context(request: Request) -> tuple[Service, str]:
    """The service, and the owner for whom the request acts."""
    return request.app.state.service, DEFAULT_OWNER
