-- How a job ends, and how its record is reconciled with what RQ's tools have done to it.
--
-- `status` is RQ's field, and they write it: `rq requeue` sets it back to queued. They never write
-- `started`, `finished` or `outcome`, so those say where a job really stands. `rq empty` deletes
-- the whole hash, so an unfinished job has a backup, from which its pins and charge are freed.

local FINAL = {finished = true, failed = true, canceled = true}
local ORPHAN_TIME = 600 * SECOND  -- By then a call's gateway has made it durable, or has died.

local function back_up(id, job)
  call('HSETNX', 'tf:backups', id, cjson.encode{
    owner = job.owner, origin = job.origin, device = job.device, priority = job.priority,
    description = job.description, created = job.created, result_ttl = job.result_ttl,
    inputs = job.inputs, charged = job.charged, constant_parts = job.constant_parts,
    once = job.once, fingerprint = job.fingerprint, label = job.label, webhook = job.webhook})
end

local function back_up_again(id)
  call('HDEL', 'tf:backups', id)
  back_up(id, read(job_key(id), 'owner', 'origin', 'device', 'priority', 'description', 'created',
    'result_ttl', 'inputs', 'charged', 'constant_parts', 'once', 'fingerprint', 'label',
    'webhook'))
end

local function has_backup(id) return call('HEXISTS', 'tf:backups', id) == 1 end

-- Without the job's `reply`, its submitter asks for it.
local function wake_submitter(id, reply)
  defer('RPUSH', 'tf:done:' .. id, cmsgpack.pack(reply or false))
  defer('EXPIRE', 'tf:done:' .. id, '1')
end

local function if_held(name, job)
  return job and job.status == 'started' and job.worker_name == name and job
end

-- The job, with these further fields, if the worker holds it.
local function held_job(name, id, ...)
  return if_held(name, id and read(job_key(id), 'status', 'worker_name', ...))
end

-- Since the job began or was last resumed.
local function running_time(job)
  return job.resumed == '0' and 0 or math.max(now - (job.resumed or job.started or now), 0)
end

-- The job as `record_end` needs it, with these further fields.
local function ending_job(id, ...)
  return read(job_key(id), 'origin', 'inputs', 'result_ttl', 'constant_parts', 'awaited', 'watched',
              'owner', 'description', 'charged', 'created', 'started', 'resumed',
              'checkpoint_blobs', 'status', 'label', 'webhook', ...)
end

-- The one way into a final state. Adds to the job when it `expires` and how long it `ran`.
local function record_end(id, job, status, report, outputs)
  local key = job_key(id)
  job.expires, job.ran = now + job.result_ttl * SECOND, running_time(job)
  if job.started then charge_time(job.owner, job.ran)
  else call('LREM', queue_key(job.origin), 1, id) end
  overwrite({status = job.status}, 'HSET', key, 'status', status, 'outcome', status,
            'report', report, 'finished', whole(now), 'expires', whole(job.expires),
            'outputs', outputs)
  if status == 'failed' then call('HSET', key, 'exc_info', report) end
  call('HDEL', 'tf:backups', id)
  defer('HDEL', key, 'constants', 'constant_parts', 'carried', 'inputs', 'charged')  -- all unused
  refund(job.owner, job.charged)
  call('ZADD', 'rq:' .. status .. ':' .. job.origin, 'NX', whole(job.expires / SECOND), id)
  call('ZADD', 'tf:expiring', 'NX', whole(job.expires), id)
  count('jobs ' .. job.description .. ' ' .. status, 1)
  if job.constant_parts then call('ZADD', 'tf:trash', 0, id) end
  if job.checkpoint_blobs then
    for blob in words(job.checkpoint_blobs) do call('ZADD', 'tf:trash', 0, blob) end
    call('HDEL', key, 'checkpoint', 'checkpoint_blobs', 'checkpoint_spent')
  end
  for ref in words(job.inputs) do unpin(ref, job.owner) end
  local event = add_event(id, job, status)
  if job.webhook then add_delivery(id, job, event) end
  if job.watched then defer('PUBLISH', 'tf:ended', id) end
end

local function end_job(id, status, report)
  local job = ending_job(id)
  record_end(id, job, status, report, '')
  if job.awaited then wake_submitter(id) end
  return job
end

local function fail_job(id, code, status, detail, timings)
  local title = code:gsub('_', ' '):gsub('^.', string.upper)
  end_job(id, 'failed', cjson.encode{timings = timings, error = {
    type = 'urn:teleflop:problem:' .. code, title = title, status = status, code = code,
    detail = detail}})
end

local function true_status(job)
  if not job.finished then return job.started and 'started' or 'queued' end
  return job.outcome or FINAL[job.status] and job.status or 'failed'  -- Old ones have no outcome.
end

local function repair(id, job)
  local key = job_key(id)
  if not job.owner then
    local backup = cjson.decode(call('HGET', 'tf:backups', id))
    call('HSET', key, 'attempts', '0', 'data', '', flat(backup))
    end_job(id, 'canceled', '{}')
  elseif job.finished then  -- A final state never changes.
    local origin, status = job.origin, true_status(job)
    call('LREM', queue_key(origin), 1, id)
    call('ZREM', 'rq:' .. tostring(job.status) .. ':' .. origin, id)
    call('ZADD', 'rq:' .. status .. ':' .. origin, whole(job.expires / SECOND), id)
    call('HSET', key, 'status', status)
    if status == 'failed' then call('HSET', key, 'exc_info', call('HGET', key, 'report')) end
  elseif job.status == 'canceled' then
    end_job(id, 'canceled', '{}')
  else
    fail_job(id, 'internal_error', 500, 'Another program changed its status in Redis to '
      .. tostring(job.status) .. '. Submit it again.')
  end
end

-- Gives a queued job its `kept_inputs`, if some are still not durable. Fails it if one is lost.
local function has_inputs(id, job)
  for ref in words(job.kept) do
    local array = read(array_key(ref), 'keeper', 'lost', 'charged', 'fault')
    if array.lost then
      fail_job(id, 'array_lost', 410, 'The worker that kept ' .. ref .. ' has died, and the array '
        .. 'was not durable. Compute it again.')
      return false
    elseif array.keeper then
      array.ref, job.kept_inputs = ref, job.kept_inputs or {}
      table.insert(job.kept_inputs, array)
    end
  end
  return true
end

local function state_of(id, ...)
  return read(job_key(id), 'owner', 'origin', 'status', 'started', 'finished', 'outcome',
              'expires', 'kept', ...)
end

-- Where a job stands once it is put right, with these further fields. It has no owner unless it is
-- ours, and exists.
local function reconciled(id, ...)
  local job = state_of(id, ...)
  if job.owner and job.status == true_status(job) then
    return (job.status ~= 'queued' or not job.kept or has_inputs(id, job)) and job
      or state_of(id, ...)
  end
  return (job.owner or has_backup(id)) and try_record(id, repair, id, job) and state_of(id, ...)
    or job
end

-- The job at an entry of a queue, if it is to be run. Any other entry is taken out.
local function runnable_job(id, queue)
  local job = reconciled(id, 'created', 'priority', 'peak_bytes', 'heavy', 'alone', 'estimate',
                         'longest', 'reserves', 'buffer', 'shares')
  if job.owner and true_status(job) == 'queued' then return job end
  call('LREM', queue, 1, id)
  if job.status and not job.owner then  -- as from `rq enqueue`
    call('HSET', job_key(id), 'status', 'failed', 'exc_info', 'This is not a Teleflop job.')
    call('ZADD', (queue:gsub('^rq:queue', 'rq:failed')), whole(now / SECOND + 24 * 3600), id)
    defer('EXPIRE', job_key(id), 24 * 3600)
  end
end

-- An entry without a backup is not runnable, or was queued by an earlier release. RQ adds entries
-- at either end, and a claim meets any that are left between.
local function reconcile_queue(queue, owner)
  local first, last = call('LINDEX', queue, 0), call('LINDEX', queue, -1)
  if not first or has_backup(first) and has_backup(last) then return end
  for _, id in ipairs(call('LRANGE', queue, 0, -1)) do
    if not has_backup(id) and runnable_job(id, queue) then
      back_up_again(id)
      join_fair_share(owner)
    end
  end
end

function commands.reconcile_queues()
  local owners = call('ZRANGE', 'tf:owners', 0, -1)  -- The first is the default owner.
  for _, owner in ipairs(#owners > 0 and owners or {DEFAULT_OWNER}) do
    local queues = queue_keys(owner)
    for _, queue in ipairs(call('EXISTS', unpack(queues)) > 0 and queues or {}) do
      try_record(queue, reconcile_queue, queue, owner)
    end
  end
end

-- Looks at a page of the unfinished jobs. Gives the next cursor, and how many of them it ended.
function commands.reconcile_jobs(args)
  local cursor, backups = unpack(call('HSCAN', 'tf:backups', args.cursor, 'COUNT', 250))
  local ended = 0
  for i = 1, #backups, 2 do
    local id, job = backups[i], reconciled(backups[i], 'buffer', 'created', 'borrowed')
    if job.buffer and true_status(job) == 'queued' and now - job.created > ORPHAN_TIME then
      job.finished = end_job(id, 'canceled', '{}')
    end
    if job.finished and not has_backup(id) then ended = ended + 1 end
    for ref in words(not job.finished and job.borrowed) do
      try_record(ref, access.charge_reader, ref, job.owner)
    end
    local queue = job.origin and true_status(job) == 'queued' and queue_key(job.origin)
    if queue and call('EXISTS', queue) == 0 then
      call('RPUSH', queue, id)  -- Another program popped it, and did no more.
      join_fair_share(job.owner)
    end
  end
  return {cursor, ended}
end
