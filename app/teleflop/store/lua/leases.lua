-- Workers and their leases. A worker holds its job for as long as its supervisor renews its lease.
-- A job is its worker's only while it is started and names that worker.

local LEASE_TIME = 5 * SECOND
local MAX_ATTEMPTS = 3

local function holds(name, id)
  local job = call('HMGET', job_key(id), 'status', 'worker_name')
  return job[1] == 'started' and job[2] == name
end

local function claim_reply(id)
  local inputs = {}
  for ref in words(call('HGET', job_key(id), 'inputs')) do
    inputs[#inputs + 1] = array_reply(ref, true)
  end
  return {id, call('HGETALL', job_key(id)), inputs}
end

-- The highest priority first, and within it the oldest job. Ids sort by age.
local function next_queue(device)
  -- `auto` means a GPU wherever there is one.
  local sources = (device == 'cuda' or live_workers('cuda') == 0) and {device, 'auto'} or {device}
  for _, priority in ipairs(PRIORITIES) do
    local best, oldest
    for _, source in ipairs(sources) do
      local id = call('LINDEX', 'rq:queue:' .. source .. '-' .. priority, 0)
      if id and (not oldest or id < oldest) then best, oldest = source .. '-' .. priority, id end
    end
    if best then return best end
  end
end

local function abandon_drafts(name)
  for blob in words(call('HGET', worker_key(name), 'drafts')) do commands.abandon(blob) end
  call('HDEL', worker_key(name), 'drafts')
end

-- The supervisor enrols a worker before it starts the process.
function commands.enrol(name, device, queues, ...)
  local key = worker_key(name)
  call('HSET', key, 'device', device, 'queues', queues, 'state', 'starting', ...)
  call('ZADD', 'tf:leases:' .. device, now + LEASE_TIME, name)
  call('SADD', 'rq:workers', key)
  for queue in string.gmatch(queues, '[^,]+') do
    call('SADD', 'rq:workers:' .. queue, key)
    call('SADD', 'rq:queues', 'rq:queue:' .. queue)
  end
end

function commands.ready(name, ...)
  if call('EXISTS', worker_key(name)) == 1 then
    call('HSET', worker_key(name), 'state', 'idle', ...)
  end
end

function commands.claim(name)
  local key = worker_key(name)
  local device, device_name, id, stopping = unpack(call(
    'HMGET', key, 'device', 'device_name', 'current_job', 'stopping'))
  if id and holds(name, id) then return claim_reply(id) end  -- The last reply was lost.
  if not device or stopping or call('EXISTS', 'rq:suspended') == 1 then return false end
  local queue = next_queue(device)
  if not queue then
    call('DEL', 'tf:doorbell:' .. device)
    return false
  end
  id = call('LPOP', 'rq:queue:' .. queue)
  call('HINCRBY', job_key(id), 'attempts', 1)
  call('HSET', job_key(id), 'status', 'started', 'worker_name', name, 'started', now,
       'ran_on', device, 'device_name', device_name)
  call('HSET', key, 'current_job', id, 'state', 'busy')
  -- The score keeps RQ's own clean-up away from the job.
  call('ZADD', 'rq:wip:' .. queue, '+inf', id .. ':' .. name)
  return claim_reply(id)
end

function commands.progress(name, id, fraction)
  if holds(name, id) then call('HSET', job_key(id), 'progress', fraction) end
end

-- Which of the arrays that a worker keeps on its device no job can ask for any more.
function commands.gone(...)
  local refs = {}
  for _, ref in ipairs({...}) do
    if call('EXISTS', array_key(ref)) == 0 then refs[#refs + 1] = ref end
  end
  return refs
end

function commands.draft_output(name, blob)
  commands.draft(blob)
  local key = worker_key(name)
  if call('EXISTS', key) == 1 then
    call('HSET', key, 'drafts', (call('HGET', key, 'drafts') or '') .. ' ' .. blob)
  end
end

-- The arguments after `report` are the ref, record, has_parts and data of each output.
-- It gives the next job, if one is waiting.
function commands.finish(name, id, status, report, ...)
  local outputs, refs, key = {...}, {}, worker_key(name)
  if holds(name, id) then
    local owner = call('HGET', job_key(id), 'owner')
    local expires = conclude(id, status, report)
    for i = 1, #outputs, 4 do
      refs[#refs + 1] = outputs[i]
      add_array(outputs[i], owner, expires, unpack(outputs, i + 1, i + 3))
      call('ZADD', 'tf:arrays:' .. owner, 0, outputs[i])
    end
    call('HSET', job_key(id), 'outputs', table.concat(refs, ' '))
    call('HINCRBY', key, status == 'finished' and 'successful_job_count' or 'failed_job_count', 1)
  else
    for i = 1, #outputs, 4 do commands.abandon(outputs[i]) end
  end
  if call('HGET', key, 'current_job') == id then
    abandon_drafts(name)
    call('HDEL', key, 'current_job')
    call('HSET', key, 'state', 'idle')
  end
  return commands.claim(name)
end

-- Renews a lease, and gives the worker's state, or 'kill'. A worker that is to be killed is marked
-- in the same breath and gets no further job, so a late kill cannot hit the next one.
function commands.renew(name, heartbeat, draining)
  local key = worker_key(name)
  local device, state, id = unpack(call('HMGET', key, 'device', 'state', 'current_job'))
  if not device then return 'kill' end
  call('ZADD', 'tf:leases:' .. device, now + LEASE_TIME, name)
  call('HSET', key, 'last_heartbeat', heartbeat)
  if id and holds(name, id) then
    local started, timeout = unpack(call('HMGET', job_key(id), 'started', 'time_limit'))
    if now - started > timeout * SECOND then
      conclude(id, 'failed', failure('timed_out', 'Timed out', 504,
        'The job ran for more than ' .. timeout .. ' s. Submit it with a larger timeout.'))
    end
  end
  local doomed = (id and not holds(name, id)) or (not id and draining == '1')
  if doomed or draining == '1' then call('HSET', key, 'stopping', 1) end
  return doomed and 'kill' or state
end

-- Removes a worker, and puts its job back at the head of its queue. `cause` is how the worker
-- died; without one it was stopped on purpose, and the attempt does not count against the job.
function commands.bury(name, cause)
  local key = worker_key(name)
  local queues, id = unpack(call('HMGET', key, 'queues', 'current_job'))
  if id and holds(name, id) then
    local queue, device = unpack(call('HMGET', job_key(id), 'origin', 'device'))
    if cause ~= '' and call('HINCRBY', job_key(id), 'crashes', 1) >= MAX_ATTEMPTS then
      conclude(id, 'failed', failure('worker_crashed', 'Worker crashed', 500,
        'The worker died on each of ' .. MAX_ATTEMPTS .. ' attempts at this job. The last one '
        .. cause .. '.'))
    else
      call('ZREM', 'rq:wip:' .. queue, id .. ':' .. name)
      call('HSET', job_key(id), 'status', 'queued')
      call('HDEL', job_key(id), 'worker_name', 'started', 'ran_on', 'device_name', 'progress')
      call('LPUSH', 'rq:queue:' .. queue, id)
      ring(device)
    end
  end
  abandon_drafts(name)
  for queue in string.gmatch(queues or '', '[^,]+') do call('SREM', 'rq:workers:' .. queue, key) end
  for _, device in ipairs(DEVICES) do call('ZREM', 'tf:leases:' .. device, name) end
  call('SREM', 'rq:workers', key)
  call('DEL', key)
end

-- Buries the workers whose leases have run out. Gateways and supervisors call this every second,
-- so a longer gap means that this server was away, and no one could renew: leases start afresh.
function commands.reap()
  local was_away = now - (tonumber(call('GET', 'tf:reaped')) or now) > LEASE_TIME / 2
  call('SET', 'tf:reaped', now)
  for _, device in ipairs(DEVICES) do
    local leases = 'tf:leases:' .. device
    for _, name in ipairs(call('ZRANGEBYSCORE', leases, '-inf', was_away and '+inf' or now)) do
      if was_away then
        call('ZADD', leases, now + LEASE_TIME, name)
      else
        commands.bury(name, 'stopped renewing its lease')
      end
    end
  end
end

function commands.workers()
  local workers = {}
  for _, device in ipairs(DEVICES) do
    for _, name in ipairs(call('ZRANGEBYSCORE', 'tf:leases:' .. device, now, '+inf')) do
      local fields = call('HMGET', worker_key(name), 'hostname', 'device', 'state', 'pid',
                          'device_name', 'memory_bytes', 'current_job')
      table.insert(fields, 1, name)
      workers[#workers + 1] = fields
    end
  end
  return workers
end
