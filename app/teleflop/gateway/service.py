"""What the routes work with."""

from teleflop.db.client import AsyncRedisClient
from teleflop.gateway.auth import Authenticator
from teleflop.gateway.host_link import HostLink
from teleflop.gateway.offload import Offload
from teleflop.gateway.polling import BusyPolling
from teleflop.gateway.webhooks.sender import WebhookSender
from teleflop.graph.cache import PlanCache
from teleflop.queue.deliveries import Deliveries
from teleflop.queue.jobs import Jobs
from teleflop.queue.maintenance import Maintenance
from teleflop.settings import Settings
from teleflop.storage.arrays import Arrays
from teleflop.storage.context import StorageContext
from teleflop.storage.uploads import Uploads


class Service:
    def __init__(self, settings: Settings, *, is_exposed: bool = False) -> None:
        self.settings = settings
        self.redis = redis = AsyncRedisClient(settings.redis_url)
        self.storage = storage = StorageContext.open(settings)
        self.arrays = arrays = Arrays(redis, storage.blobs, settings.quota_bytes)
        self.uploads = Uploads(redis, arrays)
        self.jobs = Jobs(redis, arrays, settings.quota_jobs)
        self.deliveries = Deliveries(redis)
        self.webhooks = WebhookSender(self.deliveries, arrays.notices, settings)
        self.host = HostLink(self.jobs)
        self.offload = Offload(storage)
        self.auth = Authenticator(redis, settings, is_exposed=is_exposed)
        self.plans = PlanCache(settings)
        self.polling = BusyPolling()
        self.maintenance = Maintenance(redis, arrays, storage)

    def require_room(self) -> None:
        """Refuse new work on a full disk, before its body is read."""
        self.storage.folder.disk.require_room()
