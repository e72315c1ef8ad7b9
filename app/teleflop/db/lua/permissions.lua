-- What the scripts need of the Redis user's ACL. docs/security.md has a rule that grants it.

-- Each command, and the fewest arguments that it takes after its Redis key.
local NEEDED = {
  BLPOP = 1, DEL = 0, EXISTS = 0, EXPIRE = 1, GET = 0, HDEL = 1, HEXISTS = 1, HGET = 1, HGETALL = 0,
  HINCRBY = 2, HMGET = 1, HSCAN = 1, HSET = 2, HSETNX = 2, LINDEX = 1, LINSERT = 3, LLEN = 0,
  LPOP = 0, LPOS = 1, LPUSH = 1, LRANGE = 2, LREM = 2, RPOP = 0, RPUSH = 1, SADD = 1, SET = 1,
  SREM = 1, TYPE = 0, ZADD = 2, ZMSCORE = 1, ZRANGE = 2, ZRANGEBYSCORE = 2, ZREM = 1,
  ZREVRANGE = 2, ZREVRANGEBYLEX = 2, ZSCORE = 1,
}
local FILLER = {'0', '0', '0'}

local function is_allowed(command, key)
  return redis.acl_check_cmd(command, key, unpack(FILLER, 1, NEEDED[command]))
end

-- The ACL rules that this user lacks.
local function missing_permissions()
  local missing = redis.acl_check_cmd('TIME') and {} or {'+time'}
  local has_key = {['tf:*'] = false, ['rq:*'] = false}
  for command in pairs(NEEDED) do
    local is_granted = false
    for pattern in pairs(has_key) do
      if is_allowed(command, pattern) then has_key[pattern], is_granted = true, true end
    end
    if not is_granted then missing[#missing + 1] = '+' .. command:lower() end
  end
  for pattern, is_granted in pairs(has_key) do
    if not is_granted then missing[#missing + 1] = '~' .. pattern end
  end
  table.sort(missing)
  return missing
end

-- A script that fails names what is missing, and this one fails whenever something is.
function commands.check_permissions()
  assert(#missing_permissions() == 0)
end
