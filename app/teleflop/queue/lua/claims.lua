-- What a worker asks: to claim a job, and to finish it or give it back. A job is a worker's only
-- while it is started and names that worker.

local MAX_RELEASES, RELEASE_TIME = 10, 60 * SECOND
local MAX_CARRIED_BYTES = 2 ^ 14  -- A token is copied, and goes to the append-only log.

local function claim_reply(id)
  local job = call('HMGET', job_key(id), 'data', 'constants', 'constant_parts', 'inputs', 'keep',
                   'checkpoint', 'carried', 'shares', 'buffer')
  local inputs = {}
  for ref in words(job[4]) do inputs[#inputs + 1] = array_reply(ref, true) end
  return {id, job[1], job[2], job[3], inputs, job[5], job[6], job[7], job[8], job[9]}
end

local function start_job(job, worker)
  local id, queue, name = job.id, job.queue, worker.name
  call('HINCRBY', job_key(id), 'attempts', '1')
  overwrite(job, 'HSET', job_key(id), 'status', 'started', 'worker_name', name,
            'started', whole(now), 'ran_on', worker.device, 'device_name', worker.device_name)
  overwrite(worker, 'HSET', worker_key(name), 'current_job', id, 'current_queue', queue,
            'state', 'busy')
  -- The score keeps RQ's own clean-up away from the job.
  call('ZADD', 'rq:wip:' .. queue, 'NX', '+inf', id .. ':' .. name)
  -- What is still queued may have become the partner's to take.
  if worker.partner and is_long(job, worker) then summon(worker.partner, worker.device) end
  return claim_reply(id)
end

local function resume_job(job, worker)
  local key, others = worker_key(worker.name), {}
  for _, each in ipairs(held_jobs(worker)) do
    if each ~= job then others[#others + 1] = each.id .. ':' .. each.queue end
  end
  if others[1] then call('HSET', key, 'paused', table.concat(others, ' '))
  else call('HDEL', key, 'paused') end
  call('HSET', key, 'current_job', job.id, 'current_queue', job.queue, 'state', 'busy',
       'listening', '1')
  if job.is_gone then return {'drop', job.id} end
  call('HSET', job_key(job.id), 'resumed', whole(now))
  call('ZADD', 'tf:listening:' .. worker.device, 'NX', whole(now), worker.name)
  return {job.id, worker.stopping and 'stopping'}
end

-- The next job, or else the microseconds after which to ask again. Of a job that the worker holds
-- it gives only the id: behind 'drop' if the job has ended, or before 'stopping' if the worker is.
local function claim(worker, was_busy)
  for _, job in ipairs(held_jobs(worker)) do
    if job.is_gone then return resume_job(job, worker) end
  end
  local name, idle = worker.name, 'tf:idle:' .. worker.device
  local is_leaving, job, again = worker.stopping or worker.draining, nil, nil
  local takes_new = not is_leaving and call('EXISTS', 'rq:suspended') == 0
  if worker.stopping then job = held_jobs(worker)[1]  -- In rotation, so each takes a checkpoint.
  elseif takes_new or worker.paused then job, again = next_job(worker, takes_new) end
  if not (job or is_leaving) then call('ZADD', idle, 'NX', whole(now), name)
  elseif not was_busy then call('ZREM', idle, name) end
  if not job then return again and again - now or SECOND end
  if job.status == 'started' then return resume_job(job, worker) end
  if job.is_head then call('LPOP', queue_key(job.queue))
  else call('LREM', queue_key(job.queue), '1', job.id) end
  local has_started, reply = try_record(job.id, start_job, job, worker)
  if has_started then return reply end
  try_record(job.id, fail_job, job.id, 'internal_error', 500, 'Its record is damaged: ' .. reply)
  return 0
end

-- As `claim`; or {'trim'}; or {'chores', the chores, what was claimed}. Writes go before any job.
-- `freed` is the worker, if this script has just freed it.
function commands.claim(args, freed)
  local name, worker = args.worker, freed or read_worker(args.worker)
  local id = worker.current_job
  if id then  -- The last reply was lost.
    return held_job(name, id) and claim_reply(id) or {'drop', id}
  end
  if not worker.device then return SECOND end
  if worker.must_trim then return {'trim'} end
  local chores = not args.skips_chores and take_chores(name, worker)
  if not chores then return claim(worker, freed) end
  if #chores[2] == 0 then return {'chores', chores, claim(worker)} end
  call('ZREM', 'tf:idle:' .. worker.device, name)
  wake(worker.device, {})  -- This one may have been woken for a job.
  return {'chores', chores, false}
end

function commands.draft_output(args)
  commands.draft(args)
  local key = worker_key(args.worker)
  if call('EXISTS', key) == 1 then
    call('HSET', key, 'drafts', (call('HGET', key, 'drafts') or '') .. ' ' .. args.blob)
  end
end

-- The worker is done with this job, whatever has become of the job's own record. Gives the
-- worker as it then stands, if the job was its current one.
local function free_worker(name, id)
  local key = worker_key(name)
  local worker = read_worker(name, 'current_queue', 'drafts', 'listening', 'doomed')
  if worker.current_job ~= id then return end
  local queue = worker.current_queue or call('HGET', job_key(id), 'origin') or ''
  overwrite({'+inf'}, 'ZREM', 'rq:wip:' .. queue, id .. ':' .. name)
  for blob in words(worker.drafts) do commands.abandon{blob = blob} end
  if worker.listening then call('ZREM', 'tf:listening:' .. worker.device, name) end
  charge_overrun(worker)
  if worker.drafts or worker.listening or worker.doomed then
    call('HDEL', key, 'drafts', 'listening', 'doomed')
  end
  local old = {current_job = id, current_queue = worker.current_queue, state = worker.state}
  overwrite(old, 'HDEL', key, 'current_job', 'current_queue')
  overwrite(old, 'HSET', key, 'state', 'idle')
  worker.current_job, worker.current_queue, worker.state = nil, nil, 'idle'
  return worker
end

-- What a big integer comes to in a loop is known only at the end. Says whether the job failed.
local function fail_if_over_quota(id, job, outputs)
  if not job.default_bytes then return end
  local bytes = 0
  for _, array in ipairs(outputs) do bytes = bytes + bytes_in(array.record) end
  local more = bytes - job.charged
  local over = more > 0 and over_storage(job.owner, more, tonumber(job.default_bytes))
  if over then
    fail_job(id, 'quota_exceeded', 413, 'The outputs came to ' .. whole(bytes)
      .. ' bytes, which is past the quota of ' .. whole(over[2]) .. '. Delete arrays or jobs.')
  end
  return over
end

local function count_run(job, counts, phases)
  local waited = math.max(job.started - job.created, 0)
  -- A wait is counted under the power of ten that bounds it, from a millisecond to 10,000 s.
  count('waits ' .. math.max(3, math.min(11, math.ceil(math.log10(waited + 1)))), 1)
  count('waited', waited)
  for name, amount in pairs(counts) do count(name, amount) end
  for name, spent in pairs(phases) do count('phase ' .. name .. ' ' .. job.description, spent) end
end

-- Records a result, and goes on to claim.
function commands.finish(args)
  local name, id, refs, bytes = args.worker, args.id, {}, #args.report
  for i, array in ipairs(args.outputs) do
    refs[i], bytes = array.ref, bytes + #(array.data or '')
  end
  local job = if_held(name, ending_job(id, 'worker_name', 'default_bytes'))
  if job and not fail_if_over_quota(id, job, args.outputs) then
    record_end(id, job, args.status, args.report, table.concat(refs, ' '))
    for ref in words(job.inputs) do
      if array_bytes(ref) >= LARGE_BYTES then note_cached(ref, name) end
    end
    for _, array in ipairs(args.outputs) do
      array.keeper = array.is_kept and name or nil
      add_array(array, job.owner, job.expires, true)
      if not array.data then note_cached(array.ref, name) end
    end
    local tally = args.status == 'finished' and 'successful_job_count' or 'failed_job_count'
    call('HINCRBY', worker_key(name), tally, '1')
    call('HINCRBY', worker_key(name), 'busy_time', whole(job.ran))
    count_run(job, args.counts, args.phases)
    if job.awaited then wake_submitter(id, bytes <= MAX_CARRIED_BYTES and job_reply(id, true)) end
  else
    for _, array in ipairs(args.outputs) do
      if not array.is_kept then commands.abandon{blob = array.ref}
      elseif call('EXISTS', array_key(array.ref)) == 0 then give_chore(name, array.ref, FORGET) end
    end
  end
  -- The result counts even if the claim fails.
  local has_claimed, reply = atomically(commands.claim, args, free_worker(name, id))
  return has_claimed and reply or 0
end

local function requeue(id)
  local key = job_key(id)
  local job = read(key, 'origin', 'device', 'owner', 'peak_bytes', 'estimate', 'longest',
                   'checkpoint_spent', 'buffer', 'shares')
  call('HSET', key, 'status', 'queued')
  call('HDEL', key, 'worker_name', 'started', 'ran_on', 'device_name', 'progress', 'resumed',
       'spent', 'due', 'hands_over')
  if job.checkpoint_spent then call('HSET', key, 'spent', job.checkpoint_spent) end
  call('LPUSH', queue_key(job.origin), id)
  join_fair_share(job.owner)
  wake(runs_on(job.device), job)
end

-- Gives a job back because the store failed it. A worker claims again only once the store answers,
-- so a job that keeps coming back has a trouble of its own.
function commands.release(args)
  local id, key = args.id, job_key(args.id)
  local job = held_job(args.worker, id, 'owner', 'started', 'resumed', 'released')
  if job then
    call('HSETNX', key, 'released', whole(now))
    local releases = call('HINCRBY', key, 'releases', 1)
    if releases >= MAX_RELEASES and now - (job.released or now) > RELEASE_TIME then
      fail_job(id, 'unavailable', 503, args.cause)
    else
      if releases == MAX_RELEASES - 1 then commands.forget_checkpoint(args) end  -- It may be why.
      charge_time(job.owner, math.max(running_time(job), SECOND))
      requeue(id)
    end
  end
  free_worker(args.worker, id)
end
