-- Owners, their API keys and their quotas. A quota's default is the gateway's setting, if any.

local MIN_CHARGE = 256  -- Even an empty array has a record.

local function quota(owner, name, default)
  return tonumber(call('HGET', owner_key(owner), name)) or default
end

-- Gives the amount for the record's `charged`, so that just that much is refunded, and only once.
local function charge(owner, bytes)
  bytes = whole(math.max(bytes, MIN_CHARGE))
  call('HINCRBY', owner_key(owner), 'bytes', bytes)
  return bytes
end

local function refund(owner, charged)
  if charged and charged ~= '0' then call('HINCRBY', owner_key(owner), 'bytes', '-' .. charged) end
end

-- The quota of bytes and what is used of it, if there is one.
local function usage(owner, default)
  local limit = quota(owner, 'max_bytes', default)
  return limit and {limit, tonumber(call('HGET', owner_key(owner), 'bytes')) or 0}
end

function commands.usage(args) return usage(args.owner, args.default_bytes) end

local function over_storage(owner, bytes, default)
  local limit, used = unpack(usage(owner, default) or {})
  return limit and used + bytes > limit and {'over_bytes', limit, used, bytes}
end

-- The request's owner, and whether API keys exist. The owner is false where an API key is needed
-- and `digest` is of no valid one.
local function caller(args)
  local has_keys = call('EXISTS', 'tf:owners')
  if has_keys == 0 and not args.needs_key then return DEFAULT_OWNER, has_keys end
  return call('HGET', 'tf:keys', args.digest), has_keys
end

-- Whether API keys exist, the request's owner, its rate quota, and the microseconds to wait if that
-- is spent.
function commands.admit(args)
  local owner, has_keys = caller(args)
  local rate = owner and quota(owner, 'max_rate', args.default_rate)
  if not rate then return {has_keys, owner, false, 0} end
  -- Each request moves a mark on by its share of a second, to at most a second from now.
  local mark, share = 'tf:rate:' .. owner, math.floor(SECOND / rate)
  local paid = math.max(tonumber(call('GET', mark)) or 0, now) + share
  local early = paid - now - math.max(SECOND, share)
  if early <= 0 then call('SET', mark, whole(paid), 'PX', whole((paid - now) / 1000 + 1)) end
  return {has_keys, owner, tostring(rate), math.max(early, 0)}
end

function commands.list_api_keys()
  local keys = {}
  for _, owner in ipairs(call('ZRANGE', 'tf:owners', 0, -1)) do
    keys[#keys + 1] = {owner, unpack(call('HMGET', owner_key(owner), 'name', 'created', 'revoked',
                                          'bytes', 'max_bytes', 'max_jobs', 'max_rate'))}
  end
  return keys
end

function commands.revoke_api_key(args)
  call('HDEL', 'tf:keys', call('HGET', owner_key(args.owner), 'digest') or '')
  call('HSETNX', owner_key(args.owner), 'revoked', whole(now))
end

function commands.rotate_api_key(args)
  commands.revoke_api_key(args)
  call('HDEL', owner_key(args.owner), 'revoked', 'webhook_secret')  -- The old key could read it.
  call('HSET', owner_key(args.owner), 'digest', args.digest)
  call('HSET', 'tf:keys', args.digest, args.owner)
end

-- An empty quota stands for the default.
function commands.set_quotas(args)
  for name, value in pairs(args.quotas) do call('HSET', owner_key(args.owner), name, value) end
end

-- The first API key becomes the owner of all that was stored before it.
function commands.create_api_key(args)
  if call('HEXISTS', 'tf:keys', args.digest) == 1 then return 'made' end
  local keys = commands.list_api_keys()
  if #keys == 0 then args.owner = DEFAULT_OWNER elseif args.only_first then return 'not_first' end
  for _, key in ipairs(keys) do
    local owner, name, _, revoked = unpack(key)
    if name == args.name and not revoked then return 'taken' end
    if owner == args.name then return 'an_id' end
  end
  call('ZADD', 'tf:owners', now, args.owner)
  call('HSET', owner_key(args.owner), 'name', args.name, 'created', whole(now))
  commands.rotate_api_key(args)
  commands.set_quotas(args)
  return 'made'
end
