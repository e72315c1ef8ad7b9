"""A ref in a path. `@owner/alias` has a slash, which may come as it is or as %2F."""

from starlette.convertors import StringConvertor, register_url_convertor

from teleflop.aliases import is_alias
from teleflop.gateway.routing import ApiRequest
from teleflop.storage.records import StoredArray


class _RefConvertor(StringConvertor):
    regex = "@[^/]+/[^/]+|[^/]+"


register_url_convertor("ref", _RefConvertor())


async def array_at_whole_path(request: ApiRequest, ref: str, ending: str) -> StoredArray | None:
    """`@ada/data` reads as the download of `@ada`, but may be ada's array with the alias `data`.

    It is that array if the slash came as %2F. A proxy may have decoded it, so it also is if only
    that array exists.
    """
    if not is_alias(ref) or "/" in ref:
        return None
    arrays, owner, whole = request.service.arrays, request.owner, f"{ref}/{ending}"
    is_escaped = b"%2f" in request.scope["raw_path"].lower()
    if is_escaped or (await arrays.find(owner, [ref, whole])).refs.keys() == {whole}:
        return await arrays.get(owner, whole)
    return None
