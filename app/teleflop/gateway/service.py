"""What the routes work with."""

from dataclasses import dataclass

from starlette.requests import Request

from teleflop.gateway.offload import Offload
from teleflop.jobs import DEFAULT_OWNER
from teleflop.settings import Settings
from teleflop.store.arrays import Arrays
from teleflop.store.folder import Folder
from teleflop.store.jobs import Jobs
from teleflop.store.scripts import AsyncScripts
from teleflop.store.uploads import Uploads


@dataclass(frozen=True)
class Service:
    settings: Settings
    scripts: AsyncScripts
    folder: Folder
    arrays: Arrays
    uploads: Uploads
    jobs: Jobs
    offload: Offload

    @classmethod
    def open(cls, settings: Settings) -> "Service":
        scripts, folder = AsyncScripts(settings.redis_url), Folder(settings.data_dir)
        arrays = Arrays(scripts, folder)
        uploads, jobs = Uploads(scripts, arrays), Jobs(scripts, arrays)
        return cls(settings, scripts, folder, arrays, uploads, jobs, Offload())


def context(request: Request) -> tuple[Service, str]:
    """The service, and the owner for whom the request acts."""
    return request.app.state.service, DEFAULT_OWNER
