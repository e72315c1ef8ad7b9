-- Workers and their leases. A worker holds its job for as long as its supervisor renews its lease.

local LEASE_TIME = 5 * SECOND
local MAX_ATTEMPTS = 3
local LOAD_TIME = 3 * SECOND
local GRACE_TIME = SECOND  -- for a job that has ended to come to the end of its step

-- The supervisor registers a worker before it starts the process. Of partners, the later is `spare`.
function commands.register(args)
  local key = worker_key(args.worker)
  call('HSET', key, 'state', 'starting', 'enrolled', whole(now), flat(args.fields))
  local partner = args.partner and read_worker(args.partner)
  if partner and partner.device then
    call('HSET', key, flat{partner = args.partner, spare = 1, draining = partner.draining})
    call('HSET', worker_key(args.partner), 'partner', args.worker)
  end
  call('ZADD', 'tf:leases:' .. args.fields.device, now + LEASE_TIME, args.worker)
  call('SADD', 'rq:workers', key)
  for queue in args.fields.queues:gmatch('[^,]+') do
    call('SADD', 'rq:workers:' .. queue, key)
    call('SADD', 'rq:queues', queue_key(queue))
  end
end

function commands.ready(args)
  local key = worker_key(args.worker)
  local registered = call('HGET', key, 'enrolled')
  if registered then
    call('HSET', key, 'state', 'idle', 'start_time', whole(now - registered), flat(args.fields))
  end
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

-- Whether a worker's job has ended, and the worker has not come to let go of it in time.
local function is_stuck(name, worker)
  local id = worker.current_job
  local job = held_job(name, id, 'started', 'resumed', 'spent', 'time_limit')
  local running = job and running_time(job) or 0
  local has_ended = id and (not job or fail_if_late(id, job))
  measure_load(worker_key(name), running)
  if not has_ended then return false end
  call('HSETNX', worker_key(name), 'doomed', whole(now))
  return now - (worker.doomed or now) >= GRACE_TIME
end

-- Renews a lease. Gives the worker's state or 'kill', its job, and whether it is being drained.
-- One that is to be killed is marked at once and gets no further job, so a late kill cannot hit the
-- next one. One that is stopping first writes the arrays that it keeps.
function commands.renew(args)
  local name, key = args.worker, worker_key(args.worker)
  local worker = read(key, 'device', 'state', 'current_job', 'paused', 'draining', 'doomed')
  if not worker.device then return {'kill', false, false} end
  call('ZADD', 'tf:leases:' .. worker.device, now + LEASE_TIME, name)
  call('HSET', key, 'last_heartbeat', args.heartbeat, 'memory_used_bytes',
       args.memory_used and whole(args.memory_used) or '')
  local must_kill = is_stuck(name, worker)
    or (args.stopping and not (worker.current_job or worker.paused or keeps_any(name)))
  if (must_kill or args.stopping) and call('HSETNX', key, 'stopping', 1) == 1 then ring(name) end
  return {must_kill and 'kill' or worker.state, worker.current_job or false,
          worker.draining or false}
end

-- A drained worker finishes its jobs, writes the arrays that it keeps, and takes no other job. So
-- does its partner.
function commands.drain(args)
  local worker = read_worker(args.worker)
  for _, name in ipairs(worker.device and {worker.name, worker.partner} or {}) do
    if args.is_on then
      call('HSET', worker_key(name), 'draining', 1)
      call('ZREM', 'tf:idle:' .. worker.device, name)
    else
      call('HDEL', worker_key(name), 'draining')
    end
    ring(name)
  end
end

local function retry_or_fail(id, cause)
  if not cause or call('HINCRBY', job_key(id), 'crashes', 1) < MAX_ATTEMPTS then
    return requeue(id)
  end
  fail_job(id, 'worker_crashed', 500, 'The worker died on each of ' .. MAX_ATTEMPTS
    .. ' attempts at this job. The last one ' .. cause .. '.')
end

-- The owner of the running job pays for its last turn and a new start. After a kill it also pays
-- for what others must compute again, or its timeouts could keep their jobs from any checkpoint.
local function charge_restart(name, worker)
  local owner, lost = debtor(worker), 0
  for id in (worker.doomed and worker.paused or ''):gmatch('(%S+):') do
    local job = held_job(name, id, 'owner', 'spent', 'checkpoint_spent')
    if job and job.owner ~= owner then
      lost = lost + (tonumber(job.spent) or 0) - (tonumber(job.checkpoint_spent) or 0)
    end
  end
  call('ZADD', 'tf:turns', 'XX', 'INCR', whole(lost), owner)
  local crashed = held_job(name, worker.current_job, 'started', 'resumed')
  charge_time(owner, running_time(crashed or {}) + (worker.start_time or 0))
end

-- Removes a worker, and puts its jobs back at the heads of their queues. `cause` is how the worker
-- died, and counts against the job that was running. Without one it was stopped on purpose.
function commands.deregister(args)
  local name, key = args.worker, worker_key(args.worker)
  local worker = read(key, 'queues', 'current_job', 'current_queue', 'paused', 'partner', 'doomed',
                      'start_time')
  local queues, id = worker.queues, worker.current_job
  for _, device in ipairs(DEVICES) do
    for _, set in ipairs{'idle', 'listening', 'leases'} do
      call('ZREM', 'tf:' .. set .. ':' .. device, name)
    end
  end
  if worker.partner then call('HDEL', worker_key(worker.partner), 'partner', 'spare') end
  if queues and args.cause then count('restarts worker', 1) end
  if worker.current_queue and (args.cause or worker.doomed) then
    try_record(id, charge_restart, name, worker)
  end
  if held_job(name, id) then try_record(id, retry_or_fail, id, args.cause) end
  if id then free_worker(name, id) end
  for paused, queue in (worker.paused or ''):gmatch('(%S+):(%S+)') do
    if held_job(name, paused) then try_record(paused, requeue, paused) end
    call('ZREM', 'rq:wip:' .. queue, paused .. ':' .. name)
  end
  if worker.partner then ring(worker.partner) end  -- This one may have been woken for a job.
  lose_all(name)
  for queue in (queues or ''):gmatch('[^,]+') do call('SREM', 'rq:workers:' .. queue, key) end
  call('SREM', 'rq:workers', key)
  call('DEL', key)
  defer('DEL', 'tf:doorbell:' .. name, 'tf:nudge:' .. name)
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

-- As JSON, with the owners of their jobs. A spare is left out while it holds nothing.
function commands.workers()
  local workers = {}
  for _, device in ipairs(DEVICES) do
    for _, name in ipairs(live_workers(device)) do
      local worker = read(worker_key(name), 'hostname', 'device', 'state', 'pid', 'device_name',
        'memory_bytes', 'memory_used_bytes', 'load', 'draining', 'current_job', 'paused', 'spare',
        'partner')
      local owners = {}
      for _, job in ipairs(held_jobs(worker)) do  -- The running one is last.
        worker.job, worker.job_owner = job.id, job.owner
        owners[#owners + 1] = job.owner and job.id .. ':' .. job.owner
      end
      worker.name, worker.held, worker.job_owners = name, nil, table.concat(owners, ' ')
      worker.keeps_arrays = keeps_any(name)
      if worker.job or worker.keeps_arrays or not worker.spare then
        workers[#workers + 1] = cjson.encode(worker)
      end
    end
  end
  return workers
end
