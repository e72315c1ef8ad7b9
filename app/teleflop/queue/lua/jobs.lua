-- What a gateway asks of jobs, from their submission until they expire.

local KEPT_WEIGHT = 2 ^ 48  -- An input that only one worker has outweighs any that is stored.
local SCANNED = 250  -- jobs, by one call for a list: about 2 ms

local REPLIED = {
  'description', 'status', 'priority', 'device', 'ran_on', 'device_name', 'worker_name', 'attempts',
  'progress', 'created', 'started', 'finished', 'expires', 'report', 'notes', 'keep', 'label',
  'webhook', 'delivery', 'index_base', 'outputs'}

-- The caller's job, if it exists and has not expired, with these further fields.
local function live_job(id, owner, ...)
  local job = reconciled(id, ...)
  return job.owner and job.owner == owner and (tonumber(job.expires) or math.huge) > now and job
end

-- The job's fields; its small outputs; and those that are not durable, or have been renewed.
local function job_reply(id, with_values)
  local fields = call('HMGET', job_key(id), unpack(REPLIED))
  local outputs, keep, expires = table.remove(fields), fields[16], fields[13]
  local values, states = {}, {}
  for ref in words((with_values or keep) and outputs) do
    local array = call('HMGET', array_key(ref), 'record', 'expires', with_values and 'data' or '',
                       'deleted', 'keeper')
    local is_kept = table.remove(array) or keep and not array[1]
    if not table.remove(array) and array[3] then values[#values + 1] = array end
    if is_kept or array[2] and array[2] ~= expires then
      states[#states + 1] = {ref, array[2] or expires, not is_kept}
    end
  end
  return {id, fields, values, states}
end

local function idempotency_key(args) return 'tf:once:' .. args.owner .. ':' .. args.digest end

-- What an idempotency key has already led to, if anything. A call that is not durable went with
-- the request that made it, so its job makes way for the new one, `id`.
function commands.replay(args)
  local id = args.digest ~= '' and call('GET', idempotency_key(args))
  if not (id and live_job(id, args.owner)) then return false end
  local job = read(job_key(id), 'fingerprint', 'shares')
  if job.fingerprint ~= args.fingerprint then return {'conflict', id} end
  if job.shares then
    if args.id then commands.delete_job{owner = args.owner, id = id} end
    return false
  end
  call('HSETNX', job_key(id), 'replayed', '1')
  return {'job', job_reply(id, true)}
end

-- `job` has the fields of its hash that the gateway knows. `bytes` are charged until it ends.
function commands.enqueue(args)
  local id, owner, job = args.id, args.owner, args.job
  local is_repeated = (call('EXISTS', job_key(id)) == 1 or has_backup(id)) and reconciled(id).owner
  if is_repeated then return {'job', job_reply(id, true)} end
  local function without_job(reply)  -- Its submitter's wait for the job has been sent already.
    if job.awaited then wake_submitter(id) end
    return reply
  end
  local earlier = commands.replay(args)
  if earlier then return without_job(earlier) end
  local target, memory = runs_on(job.device)
  local largest, kept, borrowed = LARGE_BYTES, {}, {}
  for ref in words(job.inputs) do
    if not access.can_read(ref, owner) then return without_job{'missing', ref} end
    local array = read(array_key(ref), 'owner', 'charged', 'keeper', 'lost')
    if array.lost then return without_job{'lost', ref} end
    local weight = (array.charged or 0) + (array.keeper and KEPT_WEIGHT or 0)
    if weight >= largest then job.heavy, largest = ref, weight end
    if array.keeper then kept[#kept + 1] = ref end
    if array.owner ~= owner then borrowed[#borrowed + 1] = ref end
  end
  job.kept = kept[1] and table.concat(kept, ' ')
  job.borrowed = borrowed[1] and table.concat(borrowed, ' ')
  local max_jobs = quota(owner, 'max_jobs', args.default_jobs)
  local refusal, is_sure = false, memory and memory >= (job.peak_bytes or 0)
  if not is_sure then refusal, is_sure = unschedulable(job.device, target, job.peak_bytes) end
  refusal = refusal or over_storage(owner, math.max(args.bytes, MIN_CHARGE), args.default_bytes)
    or (max_jobs and queued_jobs(owner) >= max_jobs and {'over_jobs', max_jobs})
    or (job.webhook and over_deliveries(owner))
  if refusal then return without_job(refusal) end

  job.owner, job.origin = owner, queue_name(job.device, job.priority, owner)
  job.status, job.attempts, job.created = 'queued', '0', whole(now)
  job.charged = charge(owner, args.bytes)
  if not job.peak_bytes then job.default_bytes = args.default_bytes or '' end  -- It may grow.
  if not is_sure then job.may_not_fit = '1' end
  if args.digest ~= '' then
    job.once, job.fingerprint = idempotency_key(args), args.fingerprint
    call('SET', job.once, id)
  end
  create(job_key(id), job)
  back_up(id, job)
  for ref in words(job.inputs) do call('HINCRBY', array_key(ref), 'pins', '1') end
  if job.constant_parts then call('ZREM', 'tf:trash', id) end
  call('ZADD', 'tf:jobs:' .. owner, 'NX', '0', id)
  if call('RPUSH', queue_key(job.origin), id) == 1 then
    call('SADD', 'rq:queues', queue_key(job.origin))
  end
  join_fair_share(owner)
  wake(target, job)
  return {'queued', job.created}
end

-- With `watch`, the end of the job will be published.
function commands.get_job(args)
  local job = live_job(args.id, args.owner)
  if job and args.watch and not job.finished then call('HSETNX', job_key(args.id), 'watched', 1) end
  return job and job_reply(args.id, true)
end

local function is_wanted(wanted, value) return not wanted or value == wanted end

-- A cheap first look. A record that RQ's tools have changed must be put right to tell its status.
local function may_match(id, args)
  local job = read(job_key(id), 'description', 'label', 'status', 'started', 'finished', 'outcome')
  return not job.description or is_wanted(args.op, job.description)
    and is_wanted(args.label, job.label)
    and (is_wanted(args.status, job.status) or job.status ~= true_status(job))
end

-- The next `limit` jobs that have the `status`, `op` and `label`, or those among the next SCANNED.
-- Filters have no index, which every job would pay for. With `ids`, only those are looked at.
function commands.list_jobs(args)
  local index, jobs = 'tf:jobs:' .. args.owner, {}
  local is_filtered = args.status or args.op or args.label
  local ids, cursor = args.ids, false
  if not ids then ids, cursor = page(index, args.cursor, is_filtered and SCANNED or args.limit) end
  for i, id in ipairs(ids) do
    if #jobs == args.limit then return {jobs, ids[i - 1]} end
    if not is_filtered or may_match(id, args) then
      local job = live_job(id, args.owner, 'description', 'label')
      if job and is_wanted(args.status, job.status) and is_wanted(args.op, job.description)
        and is_wanted(args.label, job.label) then jobs[#jobs + 1] = job_reply(id)
      elseif call('EXISTS', job_key(id)) == 0 then call('ZREM', index, id) end  -- RQ deleted it.
    end
  end
  return {jobs, cursor}
end

function commands.cancel_job(args)
  local job = live_job(args.id, args.owner)
  if job and not job.finished then
    end_job(args.id, 'canceled', '{}')
    if job.started then interrupt(args.id) end
  end
  return job and job_reply(args.id, true)
end

-- Of a job that has ended.
local function remove_job(id)
  call('ZREM', 'tf:expiring', id)
  if not reconciled(id).owner then return end
  local job = read(job_key(id), 'owner', 'status', 'origin', 'outputs', 'once')
  for ref in words(job.outputs) do
    if not is_live_array(ref, job.owner) then delete_array(ref) end  -- It may have been renewed.
  end
  if job.once and call('GET', job.once) == id then call('DEL', job.once) end
  call('ZREM', 'rq:' .. job.status .. ':' .. job.origin, id)
  call('ZREM', 'tf:jobs:' .. job.owner, id)
  call('DEL', job_key(id))
end

function commands.delete_job(args)
  if not commands.cancel_job(args) then return 0 end
  for ref in words(call('HGET', job_key(args.id), 'outputs')) do
    if access.is_anonymous(ref, args.owner) then
      commands.delete_array{owner = args.owner, ref = ref}
    end
  end
  remove_job(args.id)
  return 1
end

local REMOVE_BY_PREFIX = {
  job = remove_job, arr = delete_array, upl = function(id) commands.delete_upload{id = id} end}

-- Removes a batch of what has expired, and says how much that was. What is damaged waits an hour.
function commands.expire()
  local due = call('ZRANGEBYSCORE', 'tf:expiring', '-inf', now, 'LIMIT', 0, 200)
  for _, id in ipairs(due) do
    if not try_record(id, REMOVE_BY_PREFIX[id:sub(1, 3)], id) then
      call('ZADD', 'tf:expiring', now + 3600 * SECOND, id)
    end
  end
  return #due
end
