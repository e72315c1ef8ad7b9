-- Which job is next, and on which worker.
--
-- Of the owner whom fair share puts first, it is the highest priority, then the oldest. A worker
-- skips a job that is too large for it, and for a short while one whose largest input another
-- worker has cached. An input that is not durable can be read only by its keeper.

local STARTING_TIME = 60 * SECOND
local UNSCHEDULABLE_TIME = 600 * SECOND
local MAX_SKIPPED = 100
local LARGE_BYTES = 2 ^ 20
local LOAD_BYTES_A_MICROSECOND = 2000
local KEEPER_PATIENCE = SECOND

local function live_workers(device)
  return call('ZRANGEBYSCORE', 'tf:leases:' .. device, whole(now), '+inf')
end

-- Whether a worker takes jobs or soon will, and its memory once that is known.
local function serves(name)
  local state, draining, registered, memory = unpack(call(
    'HMGET', worker_key(name), 'state', 'draining', 'enrolled', 'memory_bytes'))
  local is_stuck = state == 'starting' and now - (registered or now) > STARTING_TIME
  return not (draining or is_stuck), tonumber(memory)
end

local function any_serves(device)
  for _, name in ipairs(live_workers(device)) do
    if serves(name) then return true end
  end
end

-- `auto` means a GPU wherever one serves.
local function runs_on(device)
  if device ~= 'auto' then return device end
  return (any_serves('cuda') or #live_workers('cpu') == 0) and 'cuda' or 'cpu'
end

local function has_room(name, peak)
  local memory = tonumber(call('HGET', worker_key(name), 'memory_bytes'))
  return not memory or memory >= (tonumber(peak) or 0)
end

-- Why no live worker can run a job; else false, and whether one surely can. With no worker at all
-- the job waits: they may be starting, or scaled down.
local function unschedulable(device, target, peak)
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

local function array_bytes(ref) return tonumber(call('HGET', array_key(ref), 'charged')) or 0 end

local function cached_by(ref)
  return ref and ref ~= '' and call('HGET', array_key(ref), 'holders') or ''
end

local function has_word(text, word)
  return (' ' .. text .. ' '):find(' ' .. word .. ' ', 1, true)
end

-- Notes that a worker has an array on its device. If it has since dropped it, that costs only time.
local function note_cached(ref, name)
  local known, kept = cached_by(ref), {name}
  if has_word(known, name) or call('EXISTS', array_key(ref)) == 0 then return end
  for other in words(known) do
    if call('EXISTS', worker_key(other)) == 1 then kept[#kept + 1] = other end
  end
  call('HSET', array_key(ref), 'holders', table.concat(kept, ' '))
end

-- Wakes one idle worker: one that has cached the largest input, else the last to have worked.
local function wake(device, peak, largest_input)
  local idle = 'tf:idle:' .. device
  local function woke(name)
    return has_room(name, peak) and call('ZREM', idle, name) == 1 and ring(name)
  end
  for name in words(cached_by(largest_input)) do
    if woke(name) then return end
  end
  for _, name in ipairs(call('ZREVRANGE', idle, 0, -1)) do
    if woke(name) then return end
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

-- Until when a job is left for a keeper. One that has been inside another job for long hands over.
local function left_for_keeper_until(name, job, device, bytes)
  local worker = read(worker_key(name), 'device', 'stopping', 'draining', 'current_job')
  if worker.device ~= device or worker.stopping or worker.draining
      or not has_room(name, job.peak_bytes) then return 0 end
  local started = worker.current_job and call('HGET', job_key(worker.current_job), 'started')
  return (started or now) + KEEPER_PATIENCE + 2 * bytes / LOAD_BYTES_A_MICROSECOND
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
      local fault = request_write(array.ref, array)
      if fault and cjson.decode(fault).status ~= 503 then
        return end_job(id, 'failed', '{"error":' .. fault .. '}')
      end
    end
  end
  if chosen == name or not is_ready then return not is_ready end
  if call('ZREM', 'tf:idle:' .. device, chosen) == 1 then ring(chosen) end
  return true
end

-- The job and its queue; or none, and the time when a job that was skipped can be had.
local function next_job(name, device, memory)
  local sources = (device == 'cuda' or not any_serves('cuda')) and {device, 'auto'} or {device}
  local again

  local function can_take(id, queue)
    local job = runnable_job(id, queue)
    if not job then return false end
    if (tonumber(job.peak_bytes) or 0) > memory then
      return fail_if_unschedulable(id, device, job.peak_bytes)
    end
    if job.kept_inputs then return not awaits_keepers(id, job, name, device) end
    local reserved = reserved_until(job, name, device)
    if reserved > now then again = math.min(again or reserved, reserved) end
    return reserved <= now
  end

  local function first_in(queue)
    local head = call('LINDEX', queue, '0')
    if not head or can_take(head, queue) then return head end
    for _, id in ipairs(call('LRANGE', queue, 0, MAX_SKIPPED)) do
      if id ~= head and can_take(id, queue) then return id end
    end
  end

  local owners = call('ZRANGE', 'tf:turns', '0', '-1')
  for _, owner in ipairs(owners) do
    if call('EXISTS', unpack(queue_keys(owner))) == 0 then
      -- A lone owner stays, or it would leave and join again between any two of its jobs.
      if #owners > 1 then call('ZREM', 'tf:turns', owner) end
    else
      for _, priority in ipairs(PRIORITIES) do
        local oldest, its_queue
        for _, source in ipairs(sources) do
          local queue = queue_name(source, priority, owner)
          local id = first_in(queue_key(queue))
          if id and (not oldest or id < oldest) then oldest, its_queue = id, queue end  -- by age
        end
        if oldest and #owners > 1 then advance_virtual_time(owner) end
        if oldest then return oldest, its_queue end
      end
    end
  end
  return nil, nil, again
end
