-- Webhooks that are to be delivered. Each has a record of its own, which may outlast its job.
--
-- An attempt begins by putting the next one off for a lease. So no other gateway makes one
-- meanwhile, and any does if this one dies.

local function add_delivery(id, job, event)
  create('tf:delivery:' .. id, {target = job.webhook, event = event, attempts = '0'})
  call('ZADD', 'tf:deliveries:' .. job.owner, 'NX', whole(now), id)
  call('ZADD', 'tf:delivering', 'NX', '0', job.owner)
  defer('PUBLISH', 'tf:ended', 'deliveries')
end

-- Deliveries to a receiver that is down wait for over a day, and no quota of bytes counts them.
local function over_deliveries(owner)
  local most = 10000
  local last = call('ZRANGE', 'tf:deliveries:' .. owner, most - 1, most - 1)
  return last[1] and {'over_webhooks', most}
end

-- The owner's, which is `fresh` if it had none.
function commands.webhook_secret(args)
  call('HSETNX', owner_key(args.owner), 'webhook_secret', args.fresh)
  return call('HGET', owner_key(args.owner), 'webhook_secret')
end

-- Those that are due: for each owner, `most` less as many as the gateway is `busy` with.
function commands.claim_deliveries(args)
  local claimed = {}
  for _, owner in ipairs(call('ZRANGE', 'tf:delivering', 0, -1)) do
    local due, room = 'tf:deliveries:' .. owner, args.most - (args.busy[owner] or 0)
    if call('EXISTS', due) == 0 then call('ZREM', 'tf:delivering', owner) end
    for _, id in ipairs(call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, math.max(room, 0))) do
      call('ZADD', due, whole(now + args.lease * SECOND), id)
      try_record(id, function()
        local key = 'tf:delivery:' .. id
        local attempt, delivery = call('HINCRBY', key, 'attempts', 1), read(key, 'target', 'event')
        claimed[#claimed + 1] = {owner, attempt, assert(delivery.target), assert(delivery.event),
                                 call('HEXISTS', owner_key(owner), 'revoked')}
      end)
    end
  end
  return claimed
end

-- Of an attempt, unless a later one has begun. With `retry`, another follows in those seconds.
function commands.record_attempt(args)
  local id, key, due = args.id, 'tf:delivery:' .. args.id, 'tf:deliveries:' .. args.owner
  if tonumber(call('HGET', key, 'attempts')) ~= args.attempt then return end
  local again = args.retry and whole(now + args.retry * SECOND)
  if again then call('ZADD', due, again, id)
  else
    call('ZREM', due, id)
    call('DEL', key)
  end
  if call('HEXISTS', job_key(id), 'owner') == 1 then
    call('HSET', job_key(id), 'delivery', cjson.encode{
      status = again and 'pending' or args.error and 'failed' or 'delivered',
      attempts = args.attempt, error = args.error, next_attempt_us = again})
  end
end
