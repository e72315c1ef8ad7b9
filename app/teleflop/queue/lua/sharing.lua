-- Which jobs may share a worker, and a card.
--
-- A worker runs one job, and holds others that are paused. The first worker of a card has a partner,
-- a second process on that card. Long jobs gather in one of the two and take turns there. That
-- leaves the other for short jobs, and for a blocking job: one with a long step.

local SHORT_TIME = SECOND / 10
local CPU_SLOWNESS = 100  -- Estimates are for a GPU.
local STARTING_TIME = 60 * SECOND
local MAX_HELD, MAX_RIVALS = 8, 3
local RANKS = {high = 3, normal = 2, low = 1}

local function live_workers(device)
  return call('ZRANGEBYSCORE', 'tf:leases:' .. device, whole(now), '+inf')
end

local function read_worker(name, ...)
  local worker = read(worker_key(name), 'device', 'device_name', 'memory_bytes', 'state', 'card',
    'partner', 'spare', 'current_job', 'paused', 'stopping', 'draining', 'has_chores', 'must_trim',
    'shares', ...)
  worker.name, worker.memory = name, tonumber(worker.memory_bytes) or math.huge
  return worker
end

local function time_on(worker, estimate)
  return (tonumber(estimate) or 0) * (worker.device == 'cpu' and CPU_SLOWNESS or 1)
end

local function is_long(job, worker) return time_on(worker, job.estimate) > SHORT_TIME end
local function is_blocking(job, worker) return time_on(worker, job.longest) > SHORT_TIME end

-- A job that has ended meanwhile `is_gone`, but has its memory until the worker has let go of it.
local function held_jobs(worker)
  if worker.held then return worker.held end
  worker.held = {}
  if not (worker.paused or worker.current_job) then return worker.held end
  for entry in words((worker.paused or '') .. ' ' .. (worker.current_job or '')) do
    local id, queue = entry:match('([^:]+):?(.*)')
    local job = read(job_key(id), 'status', 'worker_name', 'owner', 'priority', 'reserves',
                     'alone', 'estimate', 'longest', 'due')
    job.id, job.queue, job.due = id, queue, tonumber(job.due) or 0
    job.is_gone = job.status ~= 'started' or job.worker_name ~= worker.name
    table.insert(worker.held, job)
  end
  return worker.held
end

local function holds_any(worker, test)
  for _, job in ipairs(held_jobs(worker)) do
    if test(job, worker) then return true end
  end
  return false
end

-- Of an owner's jobs in a worker, the one whose turn is next.
local function foremost_held(worker, owner)
  local best
  for _, job in ipairs(held_jobs(worker)) do
    local lead = job.owner == owner and (best and RANKS[job.priority] - RANKS[best.priority] or 1)
    if lead and (lead > 0 or lead == 0 and job.due < best.due) then best = job end
  end
  return best
end

local function is_serving(worker)
  return worker.device and worker.state ~= 'starting' and not (worker.stopping or worker.draining)
end

-- Whether a worker takes jobs or soon will, and its memory once that is known.
local function serves(name)
  local state, draining, registered, memory = unpack(call(
    'HMGET', worker_key(name), 'state', 'draining', 'enrolled', 'memory_bytes'))
  local is_stuck = state == 'starting' and now - (registered or now) > STARTING_TIME
  return not (draining or is_stuck), tonumber(memory)
end

-- Whether a job belongs in this worker, and not in its partner.
local function suits(worker, job)
  if not (worker.partner and is_long(job, worker)) then return true end
  worker.other = worker.other or read_worker(worker.partner)
  local other = worker.other
  local has_long, other_has_long = holds_any(worker, is_long), holds_any(other, is_long)
  if not is_serving(other) then  -- A blocking job waits for one that is being replaced.
    return not (has_long and is_blocking(job, worker) and serves(other.name))
  end
  if holds_any(other, is_blocking) then return not is_blocking(job, worker) end
  if is_blocking(job, worker) then
    return not has_long or other_has_long or holds_any(worker, is_blocking)
  end
  return not holds_any(worker, is_blocking) and (has_long or not other_has_long)
end

-- An owner's long jobs of one priority run one after another, and its short ones pass them.
local function may_join(worker, job)
  local held, rivals = held_jobs(worker), 0
  for _, each in ipairs(held) do
    if each.owner == job.owner and RANKS[each.priority] >= RANKS[job.priority] then
      rivals = rivals + 1
    end
  end
  if is_long(job, worker) then return rivals == 0 and #held < MAX_HELD end
  return rivals < MAX_RIVALS
end

local function reservation(job, worker)
  return job.alone and worker.memory or math.min(tonumber(job.reserves) or 0, worker.memory)
end

local function workers_of_card(worker)
  if worker.sharers then return worker.sharers end
  worker.sharers = {worker}
  for _, name in ipairs(worker.card and live_workers(worker.device) or {}) do
    if name ~= worker.name and call('HGET', worker_key(name), 'card') == worker.card then
      table.insert(worker.sharers, read_worker(name))
    end
  end
  return worker.sharers
end

-- The bytes that are reserved on a worker's card, and whether a long job has some of them.
local function reserved_on_card(worker)
  local bytes, is_lasting = 0, false
  for _, sharer in ipairs(workers_of_card(worker)) do
    for _, job in ipairs(held_jobs(sharer)) do
      bytes = bytes + reservation(job, sharer)
      is_lasting = is_lasting or reservation(job, sharer) > 0 and is_long(job, sharer)
    end
  end
  return bytes, is_lasting
end

-- Has the workers of a card give up their caches, and says whether all have since that time.
local function is_card_trimmed(worker, since)
  local is_trimmed = true
  for _, sharer in ipairs(workers_of_card(worker)) do
    local key = worker_key(sharer.name)
    if sharer.state ~= 'starting' and (call('HGET', key, 'trimmed') or 0) - since < 0 then
      is_trimmed = false
      if call('HSETNX', key, 'must_trim', '1') == 1 then ring(sharer.name) end
    end
  end
  return is_trimmed
end

local function fits_on_card(worker, job)
  local needed = reservation(job, worker)
  return needed == 0 or reserved_on_card(worker) + needed <= worker.memory
end

-- Jobs are offered in the order of their turns. Once one has to wait for memory, no later one may
-- take any, except a short job while a long one is what it waits for.
local function has_free_memory(worker, job)
  local needed = reservation(job, worker)
  if needed == 0 then return true end
  local reserved, is_lasting = reserved_on_card(worker)
  if worker.is_awaited and (is_long(job, worker) or not is_lasting) then return false end
  local fits = reserved + (worker.set_aside or 0) + needed <= worker.memory
    and (not job.alone or is_card_trimmed(worker, job.alone))
  worker.is_awaited = worker.is_awaited or not fits
  return fits
end

-- A job that suits only the partner has its place in that order all the same.
local function set_memory_aside(worker, job)
  local other = worker.other
  if not holds_any(other, is_blocking) and may_join(other, job)
      and has_free_memory(worker, job) then
    worker.set_aside = (worker.set_aside or 0) + reservation(job, worker)
  end
end

-- Asks a worker that is in a long job to come for a turn, and says whether it listens.
local function nudge(name, device)
  return call('ZREM', 'tf:listening:' .. device, name) == 1
    and call('RPUSH', 'tf:nudge:' .. name, '1')
end

-- Of a job that has ended in a worker's hands.
local function interrupt(id)
  local job = read(job_key(id), 'worker_name', 'ran_on')
  local key = worker_key(job.worker_name)
  if call('HGET', key, 'current_job') == id then call('HSETNX', key, 'doomed', whole(now)) end
  nudge(job.worker_name, job.ran_on)
end
