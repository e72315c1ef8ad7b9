"""What the routes work with."""

from dataclasses import dataclass

from starlette.requests import Request

from teleflop.gateway.access import Access
from teleflop.gateway.offload import Offload
from teleflop.gateway.templates import Templates
from teleflop.settings import Settings
from teleflop.store.arrays import Arrays
from teleflop.store.async_scripts import AsyncScripts
from teleflop.store.house import House
from teleflop.store.jobs import Jobs
from teleflop.store.site import Site
from teleflop.store.uploads import Uploads

CONTEXT = "teleflop"
"""Where the gate leaves the service and the owner, in a request's scope."""


@dataclass(frozen=True)
class Service:
    settings: Settings
    scripts: AsyncScripts
    site: Site
    arrays: Arrays
    uploads: Uploads
    jobs: Jobs
    offload: Offload
    access: Access
    house: House
    templates: Templates

    @classmethod
    def open(cls, settings: Settings, *, is_exposed: bool = False) -> "Service":
        scripts, site = AsyncScripts(settings.redis_url), Site.open(settings)
        arrays = Arrays(scripts, site.blobs, settings.quota_bytes)
        return cls(
            *(settings, scripts, site, arrays),
            uploads=Uploads(scripts, arrays),
            jobs=Jobs(scripts, arrays, settings.quota_jobs),
            offload=Offload(site),
            access=Access(scripts, settings, is_exposed=is_exposed),
            templates=Templates(),
            house=House(scripts, arrays, site),
        )


def context(request: Request) -> tuple[Service, str]:
    """The service, and the owner for whom the request acts. On a public route there is none."""
    found: tuple[Service, str] = request.scope[CONTEXT]
    return found
