-- Which job is next, and on which worker.
--
-- Of the owner whom fair share puts first, it is the highest priority, then the oldest. A worker
-- skips a job that is too large for it, and for a short while one whose largest input another
-- worker has cached. An input that is not durable can be read only by its keeper.

local LARGE_BYTES = 2 ^ 20
local runs_on, unschedulable, array_bytes, note_cached, summon, wake, next_job

do  -- Lua allows 200 locals at a time, so those that only this file needs end with it.

local UNSCHEDULABLE_TIME = 600 * SECOND
local MAX_SKIPPED = 100
local LOAD_BYTES_A_MICROSECOND = 2000
local KEEPER_PATIENCE = SECOND
local MEMORY_POLL_TIME = SECOND / 10

local function any_serves(device)
  for _, name in ipairs(live_workers(device)) do
    local is_serving, memory = serves(name)
    if is_serving then return true, memory end
  end
end

-- `auto` means a GPU wherever one serves. Then that one's memory comes too, if it is known.
function runs_on(device)
  if device ~= 'auto' then return device end
  local is_served, memory = any_serves('cuda')
  return (is_served or #live_workers('cpu') == 0) and 'cuda' or 'cpu', memory
end

local function has_room(name, peak)
  local memory = tonumber(call('HGET', worker_key(name), 'memory_bytes'))
  return not memory or memory >= (tonumber(peak) or 0)
end

-- Why no live worker can run a job; else false, and whether one surely can. With no worker at all
-- the job waits: they may be starting, or scaled down.
function unschedulable(device, target, peak)
  local workers, largest = live_workers(target), nil
  if #workers == 0 then
    return #live_workers('cuda') + #live_workers('cpu') > 0 and {'no_worker', device}
  end
  for _, name in ipairs(workers) do
    local is_serving, memory = serves(name)
    if memory and memory >= (tonumber(peak) or 0) then return false, true end
    if is_serving and not memory then return false, false end
    largest = memory and math.max(largest or 0, memory) or largest
  end
  return largest and {'no_room', tonumber(peak), largest} or false
end

-- A job that fits no live worker waits a while for the one that it did fit, if there was one.
local function fail_if_unschedulable(id, device, peak)
  local key, refusal = job_key(id), unschedulable(device, device, peak)
  if not refusal then
    call('HDEL', key, 'unfit_since')
    return
  end
  call('HSETNX', key, 'unfit_since', whole(now))
  local job = read(key, 'unfit_since', 'may_not_fit')
  if job.may_not_fit or now - job.unfit_since > UNSCHEDULABLE_TIME then
    fail_job(id, 'out_of_memory', 507, 'The job needs about ' .. peak .. ' bytes of memory, '
      .. 'and the largest live worker has ' .. whole(refusal[3] or 0) .. '. Split the job.')
  end
end

function array_bytes(ref) return tonumber(call('HGET', array_key(ref), 'charged')) or 0 end

local function cached_by(ref)
  return ref and ref ~= '' and call('HGET', array_key(ref), 'holders') or ''
end

local function has_word(text, word)
  return (' ' .. text .. ' '):find(' ' .. word .. ' ', 1, true)
end

-- Notes that a worker has an array on its device. If it has since dropped it, that costs only time.
function note_cached(ref, name)
  local known, kept = cached_by(ref), {name}
  if has_word(known, name) or call('EXISTS', array_key(ref)) == 0 then return end
  for other in words(known) do
    if call('EXISTS', worker_key(other)) == 1 then kept[#kept + 1] = other end
  end
  call('HSET', array_key(ref), 'holders', table.concat(kept, ' '))
end

-- A call's inputs may be only in the shared memory of one host.
local function can_reach(worker, job) return not job.buffer or job.shares == worker.shares end

local function could_take(worker, job)
  return worker.memory >= (tonumber(job.peak_bytes) or 0) and can_reach(worker, job)
    and suits(worker, job)
end

-- An idle worker for a job: the last to have worked, of those that have their card to themselves.
-- A spare comes second, except that a long job keeps clear of arrays that others will want.
local function idle_worker_for(device, job)
  local idle, fallback = 'tf:idle:' .. device, nil
  for _, name in ipairs(call('ZREVRANGE', idle, 0, -1)) do
    local worker = read_worker(name)
    if could_take(worker, job) then
      if not worker.partner then return name end
      if call('ZSCORE', idle, worker.partner) then
        local first, spare = name, worker.partner
        if worker.spare then first, spare = spare, first end
        return is_long(job, worker) and keeps_any(first) and spare or first
      end
      fallback = fallback or name
    end
  end
  return fallback
end

-- Has a worker look for a job, and says whether it will: it may be idle, or listen for a nudge.
function summon(name, device)
  return call('ZREM', 'tf:idle:' .. device, name) == 1 and ring(name) or nudge(name, device)
end

-- Summons one that has cached the job's largest input, else an idle one, else one that listens.
function wake(device, job)
  for name in words(cached_by(job.heavy)) do
    if could_take(read_worker(name), job) and summon(name, device) then return end
  end
  local idle = idle_worker_for(device, job)
  if idle then return summon(idle, device) end
  for _, name in ipairs(call('ZRANGE', 'tf:listening:' .. device, 0, -1)) do
    if could_take(read_worker(name), job) then return nudge(name, device) end
  end
end

-- Until when a job waits for a worker that has cached its largest input: for a busy one, about as
-- long as loading would take.
local function reserved_until(job, name, device)
  local known, patience = cached_by(job.heavy), 0
  if known == '' or has_word(known, name) then return 0 end
  local loading = array_bytes(job.heavy) / LOAD_BYTES_A_MICROSECOND
  for other in words(known) do
    local worker = read(worker_key(other), 'device', 'state', 'stopping', 'draining')
    if worker.device == device and not (worker.stopping or worker.draining)
        and has_room(other, job.peak_bytes) then
      patience = math.max(patience, worker.state == 'idle' and SECOND / 4 or loading)
    end
  end
  return job.created + math.min(patience, SECOND)
end

-- Until when a job is left for a keeper. One that has been inside one step for long hands over.
local function left_for_keeper_until(name, job, device, bytes)
  local worker = read(worker_key(name), 'device', 'stopping', 'draining', 'current_job')
  if worker.device ~= device or worker.stopping or worker.draining
      or not has_room(name, job.peak_bytes) then return 0 end
  local current = worker.current_job and read(job_key(worker.current_job), 'started', 'resumed')
  return now - running_time(current or {}) + KEEPER_PATIENCE + 2 * bytes / LOAD_BYTES_A_MICROSECOND
end

-- Asks for a job's input to be written, and fails the job if it cannot be. Says whether it failed.
local function fail_if_unwritable(id, array)
  local fault = request_write(array.ref, array)
  return fault and cjson.decode(fault).status ~= 503
    and end_job(id, 'failed', '{"error":' .. fault .. '}')
end

-- Whether the worker `name` must leave the job for now, because others keep some of its inputs.
-- The job is for the keeper of the most bytes who can take it, and the others write their share.
local function awaits_keepers(id, job, name, device)
  local shares, chosen, most = {}, name, 0
  for _, array in ipairs(job.kept_inputs) do
    shares[array.keeper] = (shares[array.keeper] or 0) + array.charged
  end
  for keeper, bytes in pairs(shares) do
    if (bytes > most or bytes == most and keeper < chosen)
        and (keeper == name or left_for_keeper_until(keeper, job, device, bytes) > now) then
      chosen, most = keeper, bytes
    end
  end
  local is_ready = true
  for _, array in ipairs(job.kept_inputs) do
    if array.keeper ~= chosen then
      is_ready = false
      if fail_if_unwritable(id, array) then return true end
    end
  end
  if chosen == name or not is_ready then return not is_ready end
  summon(chosen, device)
  return true
end

-- A blocking job goes to the process that suits it, if writing its kept inputs is quicker than its
-- long step. Says whether that is the partner.
local function hands_over(worker, job)
  if not is_blocking(job, worker) or suits(worker, job) then return false end
  local bytes = 0
  for _, array in ipairs(job.kept_inputs) do bytes = bytes + array.charged end
  if 2 * bytes / LOAD_BYTES_A_MICROSECOND > time_on(worker, job.longest) then return false end
  for _, array in ipairs(job.kept_inputs) do
    if array.keeper == worker.name and fail_if_unwritable(job.id, array) then break end
  end
  return true
end

-- A worker that holds other jobs leaves a long one to any that holds none.
local function is_left_to_idle(worker, job)
  if not (worker.paused and is_long(job, worker)) then return false end
  for _, name in ipairs(live_workers(worker.device)) do
    local other = read_worker(name)
    if is_serving(other) and not (other.current_job or other.paused) and could_take(other, job)
        and fits_on_card(other, job) then return true end
  end
end

-- The job whose turn it is, with its `id` and `queue`. It is queued, or paused in this worker.
-- Without one, the time when a job that was skipped can be had.
function next_job(worker, takes_new)
  local name, device, again = worker.name, worker.device, nil
  local sources = (device == 'cuda' or not any_serves('cuda')) and {device, 'auto'} or {device}

  local function is_for_this_worker(id, job)
    if job.kept_inputs then
      return not (hands_over(worker, job) or awaits_keepers(id, job, name, device))
    end
    if not suits(worker, job) then return set_memory_aside(worker, job) end
    if is_left_to_idle(worker, job) then return false end
    local reserved = reserved_until(job, name, device)
    if reserved > now then again = math.min(again or reserved, reserved) end
    return reserved <= now
  end

  local function if_taken(id, queue)
    local job = runnable_job(id, queue_key(queue))
    if not (job and can_reach(worker, job)) then return end
    if (tonumber(job.peak_bytes) or 0) > worker.memory then
      return fail_if_unschedulable(id, device, job.peak_bytes)
    end
    job.id, job.queue = id, queue
    return may_join(worker, job) and is_for_this_worker(id, job) and has_free_memory(worker, job)
      and job
  end

  local function first_in(queue)
    local head = call('LINDEX', queue_key(queue), '0')
    local job = head and if_taken(head, queue)
    if job then job.is_head = true end
    if job or not head then return job end
    for _, id in ipairs(call('LRANGE', queue_key(queue), 0, MAX_SKIPPED)) do
      job = id ~= head and if_taken(id, queue)
      if job then return job end
    end
  end

  local function first_of(owner, paused)
    for _, priority in ipairs(PRIORITIES) do
      local rival, oldest = paused and paused.priority == priority and paused, nil
      if rival and rival.due <= now then return rival end
      for _, source in ipairs(sources) do
        local job = first_in(queue_name(source, priority, owner))
        if job and (not oldest or job.id < oldest.id) then oldest = job end  -- Ids sort by age.
      end
      if oldest or rival then return oldest or rival end
    end
  end

  local owners = call('ZRANGE', 'tf:turns', '0', '-1')
  for _, owner in ipairs(owners) do
    local job = foremost_held(worker, owner)
    if call('EXISTS', unpack(queue_keys(owner))) > 0 then
      job = takes_new and first_of(owner, job) or job
    elseif not job and #owners > 1 then  -- A lone one would leave and join between any two jobs.
      leave_fair_share_if_even(owner)
    end
    if job and #owners > 1 then advance_virtual_time(owner) end
    if job then return job end
  end
  if worker.is_awaited then again = math.min(again or math.huge, now + MEMORY_POLL_TIME) end
  return held_jobs(worker)[1], again
end

end
