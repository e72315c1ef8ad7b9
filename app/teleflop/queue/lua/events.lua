-- Events: the ends of each owner's jobs, numbered in order. Its hash has the number of the last.
--
-- The numbers start at the time of the first, in microseconds. So those that a client kept from
-- a Redis that was lost are too old, and are not taken for new ones.

local KEPT_EVENTS = 10000

-- Gives the event. A reader that waits is told once, so a job pays for no message as a rule.
local function add_event(id, job, status)
  local key, events = owner_key(job.owner), 'tf:events:' .. job.owner
  local event = cjson.encode{id, job.description, status, whole(now), job.label}
  local owner = read(key, 'last_event', 'watched')
  overwrite(owner, 'HSET', key, 'last_event', whole((owner.last_event or now) + 1))
  if call('RPUSH', events, event) > KEPT_EVENTS then call('LPOP', events) end
  if owner.watched then
    overwrite(owner, 'HDEL', key, 'watched')
    defer('PUBLISH', 'tf:ended', 'events:' .. job.owner)
  end
  return event
end

-- Renews a stream's lease, or gives it one if its owner has few enough. Says whether it has one.
local function lease_stream(args)
  local streams = 'tf:streams:' .. args.owner
  if not call('ZSCORE', streams, args.stream) then
    for _, dead in ipairs(call('ZRANGEBYSCORE', streams, '-inf', now)) do
      call('ZREM', streams, dead)
    end
    if #call('ZRANGE', streams, 0, -1) >= args.max_streams then return false end
  end
  call('ZADD', streams, whole(now + 5 * SECOND), args.stream)
  return true
end

-- The number of an event, and some that follow it. It is `after`, unless events were missed.
-- Without `after` it is the last. If none follows, the next will be published.
function commands.read_events(args)
  if caller(args) ~= args.owner then return {'unauthorized'} end
  if not lease_stream(args) then return {'over_streams'} end
  local key, events = owner_key(args.owner), 'tf:events:' .. args.owner
  call('HSETNX', key, 'last_event', whole(now))
  local last = tonumber(call('HGET', key, 'last_event'))
  local after, dropped = tonumber(args.after) or last, last - call('LLEN', events)
  if after < dropped or after > last then after = dropped end
  if after == last then call('HSETNX', key, 'watched', '1') end
  return {'events', after, call('LRANGE', events, after - dropped, after - dropped + 499)}
end

function commands.close_stream(args) call('ZREM', 'tf:streams:' .. args.owner, args.stream) end
