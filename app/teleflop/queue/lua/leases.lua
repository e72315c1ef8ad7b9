-- Workers and their leases. A worker holds its job for as long as its supervisor renews its lease.

local LEASE_TIME = 5 * SECOND
local MAX_ATTEMPTS = 3
local LOAD_TIME = 3 * SECOND

-- The supervisor registers a worker before it starts the process.
function commands.register(args)
  local key = worker_key(args.worker)
  call('HSET', key, 'state', 'starting', 'enrolled', whole(now), flat(args.fields))
  call('ZADD', 'tf:leases:' .. args.fields.device, now + LEASE_TIME, args.worker)
  call('SADD', 'rq:workers', key)
  for queue in args.fields.queues:gmatch('[^,]+') do
    call('SADD', 'rq:workers:' .. queue, key)
    call('SADD', 'rq:queues', queue_key(queue))
  end
end

function commands.ready(args)
  local key = worker_key(args.worker)
  if call('EXISTS', key) == 1 then call('HSET', key, 'state', 'idle', flat(args.fields)) end
end

-- The share of the last few seconds that a worker has spent on jobs.
local function measure_load(key, running)
  local last = read(key, 'busy_time', 'load', 'busy_seen', 'seen_at')
  local busy, elapsed = (last.busy_time or 0) + running, now - (last.seen_at or 0)
  local load = (last.load or 0) * math.max(1 - elapsed / LOAD_TIME, 0)
    + (busy - (last.busy_seen or 0)) / math.max(elapsed, LOAD_TIME)
  call('HSET', key, 'load', string.format('%.4f', load), 'busy_seen', whole(busy),
       'seen_at', whole(now))
end

-- Renews a lease. Gives the worker's state or 'kill', its job, and whether it is being drained.
-- One that is to be killed is marked at once and gets no further job, so a late kill cannot hit the
-- next one. One that is stopping first writes the arrays that it keeps.
function commands.renew(args)
  local name, key = args.worker, worker_key(args.worker)
  local device, state, id, draining = unpack(call(
    'HMGET', key, 'device', 'state', 'current_job', 'draining'))
  if not device then return {'kill', false, false} end
  call('ZADD', 'tf:leases:' .. device, now + LEASE_TIME, name)
  call('HSET', key, 'last_heartbeat', args.heartbeat, 'memory_used_bytes',
       args.memory_used and whole(args.memory_used) or '')
  local job = held_job(name, id, 'started', 'time_limit')
  local running = job and now - job.started or 0
  local is_late = job and running > job.time_limit * SECOND
  if is_late then
    fail_job(id, 'timed_out', 504,
      'The job ran for more than ' .. job.time_limit .. ' s. Submit it with a larger timeout.')
  end
  measure_load(key, running)
  local must_kill = is_late or (id and not job)
    or (not id and args.stopping and not keeps_any(name))
  if (must_kill or args.stopping) and call('HSETNX', key, 'stopping', 1) == 1 then ring(name) end
  return {must_kill and 'kill' or state, id, draining}
end

-- A drained worker finishes its job, writes the arrays that it keeps, and takes no other job.
function commands.drain(args)
  local name, device = args.worker, call('HGET', worker_key(args.worker), 'device')
  if not device then return end
  if args.is_on then
    call('HSET', worker_key(name), 'draining', 1)
    call('ZREM', 'tf:idle:' .. device, name)
  else
    call('HDEL', worker_key(name), 'draining')
  end
  ring(name)
end

local function retry_or_fail(id, cause)
  if not cause or call('HINCRBY', job_key(id), 'crashes', 1) < MAX_ATTEMPTS then
    return requeue(id)
  end
  fail_job(id, 'worker_crashed', 500, 'The worker died on each of ' .. MAX_ATTEMPTS
    .. ' attempts at this job. The last one ' .. cause .. '.')
end

-- Removes a worker, and puts its job back at the head of its queue. `cause` is how the worker
-- died; without one it was stopped on purpose, and the attempt does not count against the job.
function commands.deregister(args)
  local name, key = args.worker, worker_key(args.worker)
  local queues, id = unpack(call('HMGET', key, 'queues', 'current_job'))
  for _, device in ipairs(DEVICES) do
    call('ZREM', 'tf:idle:' .. device, name)
    call('ZREM', 'tf:leases:' .. device, name)
  end
  if queues and args.cause then count('restarts worker', 1) end
  if held_job(name, id) then try_record(id, retry_or_fail, id, args.cause) end
  if id then free_worker(name, id) end
  lose_all(name)
  for queue in (queues or ''):gmatch('[^,]+') do call('SREM', 'rq:workers:' .. queue, key) end
  call('SREM', 'rq:workers', key)
  call('DEL', key)
  defer('DEL', 'tf:doorbell:' .. name)
end

function commands.deregister_all()
  for _, device in ipairs(DEVICES) do
    for _, name in ipairs(call('ZRANGE', 'tf:leases:' .. device, 0, -1)) do
      commands.deregister{worker = name}
    end
  end
end

-- Deregisters the workers whose leases have run out. Gateways and supervisors call it every second,
-- so a longer gap means that this server was away, and no one could renew: leases start afresh.
function commands.reap()
  local was_away = now - (tonumber(call('GET', 'tf:reaped')) or now) > LEASE_TIME / 2
  call('SET', 'tf:reaped', now)
  for _, device in ipairs(DEVICES) do
    local leases = 'tf:leases:' .. device
    for _, name in ipairs(call('ZRANGEBYSCORE', leases, '-inf', was_away and '+inf' or now)) do
      if was_away then call('ZADD', leases, now + LEASE_TIME, name)
      else commands.deregister{worker = name, cause = 'stopped renewing its lease'} end
    end
  end
end

-- As JSON, with the owner of each one's job.
function commands.workers()
  local workers = {}
  for _, device in ipairs(DEVICES) do
    for _, name in ipairs(live_workers(device)) do
      local worker = read(worker_key(name), 'hostname', 'device', 'state', 'pid', 'device_name',
        'memory_bytes', 'memory_used_bytes', 'load', 'draining', 'current_job')
      worker.name, worker.job = name, worker.current_job
      worker.job_owner = worker.job and call('HGET', job_key(worker.job), 'owner')
      worker.keeps_arrays = keeps_any(name)
      workers[#workers + 1] = cjson.encode(worker)
    end
  end
  return workers
end
