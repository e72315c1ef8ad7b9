-- Whose job is next, and on which worker.
--
-- Each owner has queues of its own. The owner that has had the least running time goes first, and
-- among its jobs the highest priority, then the oldest. A worker passes over a job that is too
-- large for it, and for a short while one whose largest input another worker already holds.

local MOST_CHARGED = 10 * SECOND  -- One long job must not put its owner last for as long again.
local MOST_PASSED_OVER = 100
local HEAVY_BYTES = 2 ^ 20
local LOAD_BYTES_A_MICROSECOND = 2000

local function queue_name(device, priority, owner)
  return device .. '-' .. priority .. (owner == DEFAULT_OWNER and '' or '-' .. owner)
end

local function queues_of(owner)
  local queues = {}
  for _, device in ipairs({'auto', 'cuda', 'cpu'}) do
    for _, priority in ipairs(PRIORITIES) do
      queues[#queues + 1] = 'rq:queue:' .. queue_name(device, priority, owner)
    end
  end
  return queues
end

local function queued_jobs(owner)
  local total = 0
  for _, queue in ipairs(queues_of(owner)) do total = total + call('LLEN', queue) end
  return total
end

local function live_workers(device)
  return call('ZRANGEBYSCORE', 'tf:leases:' .. device, whole(now), '+inf')
end

-- `auto` means a GPU wherever there is one.
local function runs_on(device)
  if device ~= 'auto' then return device end
  return call('ZCOUNT', 'tf:leases:cuda', whole(now), '+inf') > 0 and 'cuda' or 'cpu'
end

-- Whether a worker has the memory, and how much it has. One that is starting may have.
local function has_room(name, peak)
  local memory = tonumber(call('HGET', worker_key(name), 'memory_bytes'))
  return not memory or memory >= (tonumber(peak) or 0), memory
end

-- Why no live worker can run a job; else false, and whether one surely can. With no worker at all
-- the job waits: they may be starting, or scaled down.
local function unfit(device, target, peak)
  local workers, largest = live_workers(target), 0
  if #workers == 0 then
    return #live_workers('cuda') + #live_workers('cpu') > 0 and {'no_worker', device}
  end
  for _, name in ipairs(workers) do
    local fits, memory = has_room(name, peak)
    if fits then return false, memory end
    largest = math.max(largest, memory)
  end
  return {'no_room', tonumber(peak), largest}
end

-- A newcomer goes just behind whoever is first, so that newcomers cannot keep that one waiting.
local function join_turns(owner)
  if call('ZSCORE', 'tf:turns', owner) then return end
  local first = call('ZRANGE', 'tf:turns', 0, 0, 'WITHSCORES')[2]
  call('ZADD', 'tf:turns', whole((first or 0) + 1), owner)
end

local function charge_time(owner, microseconds)
  call('ZADD', 'tf:turns', 'XX', 'INCR', whole(math.min(microseconds, MOST_CHARGED)), owner)
end

local function is_heavy(ref)
  return (tonumber(call('HGET', array_key(ref), 'charged')) or 0) >= HEAVY_BYTES
end

local function holders(heavy)
  return heavy and heavy ~= '' and call('HGET', array_key(heavy), 'holders') or ''
end

local function has_word(text, word)
  return (' ' .. text .. ' '):find(' ' .. word .. ' ', 1, true)
end

-- Notes that a worker has an array on its device. If it has since dropped it, that costs only time.
local function note_holder(ref, name)
  local known, kept = holders(ref), {name}
  if has_word(known, name) or call('EXISTS', array_key(ref)) == 0 then return end
  for other in words(known) do
    if call('EXISTS', worker_key(other)) == 1 then kept[#kept + 1] = other end
  end
  call('HSET', array_key(ref), 'holders', table.concat(kept, ' '))
end

-- Wakes one idle worker: a holder of the heavy input, else the last to have worked.
local function wake(device, peak, heavy)
  local idle = 'tf:idle:' .. device
  local function woke(name)
    return has_room(name, peak) and call('ZREM', idle, name) == 1
      and call('RPUSH', 'tf:doorbell:' .. name, '1')
  end
  for name in words(holders(heavy)) do
    if woke(name) then return end
  end
  for _, name in ipairs(call('ZREVRANGE', idle, 0, -1)) do
    if woke(name) then return end
  end
end

-- Until when a job waits for a holder: for a busy one, about as long as loading would take.
local function reserved_until(name, device, peak, heavy, created)
  local known, patience = holders(heavy), 0
  if known == '' or has_word(known, name) then return 0 end
  local loading = (call('HGET', array_key(heavy), 'charged') or 0) / LOAD_BYTES_A_MICROSECOND
  for other in words(known) do
    local its_device, state, stopping, draining = unpack(call(
      'HMGET', worker_key(other), 'device', 'state', 'stopping', 'draining'))
    if its_device == device and not (stopping or draining) and has_room(other, peak) then
      patience = math.max(patience, state == 'idle' and SECOND / 4 or loading)
    end
  end
  return created + math.min(patience, SECOND)
end

-- The job and its queue; or none, and the time when a job that was passed over can be had.
local function next_job(name, device, memory)
  local sources = runs_on('auto') == device and {device, 'auto'} or {device}
  local again

  local function is_for_me(id)
    local peak, heavy, created, may_not_fit = unpack(call(
      'HMGET', job_key(id), 'peak_bytes', 'heavy', 'created', 'may_not_fit'))
    if (tonumber(peak) or 0) > memory then
      -- One that was accepted before any worker could say, and fits none, must still end. The
      -- worker that gets it fails it at once.
      return may_not_fit and unfit(device, device, peak)
    end
    local reserved = reserved_until(name, device, peak, heavy, created)
    if reserved > now then again = math.min(again or reserved, reserved) end
    return reserved <= now
  end

  local function first_in(queue)
    local head = call('LINDEX', 'rq:queue:' .. queue, '0')
    if not head or is_for_me(head) then return head end
    for _, id in ipairs(call('LRANGE', 'rq:queue:' .. queue, 1, MOST_PASSED_OVER)) do
      if is_for_me(id) then return id end
    end
  end

  for _, owner in ipairs(call('ZRANGE', 'tf:turns', '0', '-1')) do
    if call('EXISTS', unpack(queues_of(owner))) == 0 then
      call('ZREM', 'tf:turns', owner)
    else
      for _, priority in ipairs(PRIORITIES) do
        local oldest, its_queue
        for _, source in ipairs(sources) do
          local queue = queue_name(source, priority, owner)
          local id = first_in(queue)
          if id and (not oldest or id < oldest) then oldest, its_queue = id, queue end  -- by age
        end
        if oldest then return oldest, its_queue end
      end
    end
  end
  return nil, nil, again
end

-- Records from before there were turns may hold queued jobs. Gives the store's marker that counts.
function commands.pair(marker)
  join_turns(DEFAULT_OWNER)
  call('SETNX', 'tf:store', marker)
  local counted = call('GET', 'tf:store')
  if counted == marker then commands.removed(marker) else commands.abandon(marker) end
  return counted
end

function commands.paired()
  return call('GET', 'tf:store')
end

-- The jobs in the queues of each device and priority, and those of `caller`.
function commands.depths(caller)
  local depths = {0, 0, 0, 0, 0, 0, 0, 0, 0}
  for _, owner in ipairs(call('ZRANGE', 'tf:turns', 0, -1)) do
    for i, queue in ipairs(queues_of(owner)) do depths[i] = depths[i] + call('LLEN', queue) end
  end
  return {depths, queued_jobs(caller)}
end
