-- Each owner has RQ queues of its own, and the one that has had the least running time goes first.

local MAX_CHARGED_TIME = 10 * SECOND  -- One long job must not put its owner last for as long again.
local PRIORITIES = {'high', 'normal', 'low'}
local QUEUES = {'auto-high', 'auto-normal', 'auto-low', 'cuda-high', 'cuda-normal', 'cuda-low',
                'cpu-high', 'cpu-normal', 'cpu-low'}

local function suffix_of(owner) return owner == DEFAULT_OWNER and '' or '-' .. owner end

local function queue_name(device, priority, owner)
  return device .. '-' .. priority .. suffix_of(owner)
end

local function queue_keys(owner, prefix)
  local keys, suffix = {}, suffix_of(owner)
  for i = 1, #QUEUES do keys[i] = (prefix or 'rq:queue:') .. QUEUES[i] .. suffix end
  return keys
end

local function queued_jobs(owner)
  local total = 0
  for _, queue in ipairs(queue_keys(owner)) do total = total + call('LLEN', queue) end
  return total
end

-- Virtual time is the highest score at which one of several owners has been served. A newcomer goes
-- just behind that, so that it neither waits for a backlog nor keeps one waiting.
local function join_fair_share(owner)
  if call('ZSCORE', 'tf:turns', owner) then return end
  local first = call('ZRANGE', 'tf:turns', '0', '0', 'WITHSCORES')[2]
  local score = math.max(first or 0, call('GET', 'tf:clock') or 0) + 1
  call('ZADD', 'tf:turns', 'NX', whole(score), owner)
end

-- An owner whose jobs could not run for a while has saved up only so much.
local function advance_virtual_time(owner)
  local score, clock = tonumber(call('ZSCORE', 'tf:turns', owner)), call('GET', 'tf:clock') or 0
  call('SET', 'tf:clock', whole(math.max(score, clock)))
  call('ZADD', 'tf:turns', whole(math.max(score, clock - MAX_CHARGED_TIME)), owner)
end

local function charge_time(owner, microseconds)
  call('ZADD', 'tf:turns', 'XX', 'INCR', whole(math.min(microseconds, MAX_CHARGED_TIME)), owner)
end

-- The owner of a worker's job, which may have been deleted. It is made to join.
local function debtor(worker)
  local owner = worker.current_queue:match('^%a+%-%a+%-(.+)') or DEFAULT_OWNER
  join_fair_share(owner)
  return owner
end

-- A worker is `doomed` from when its job ends under it until it notices. That time counts too.
local function charge_overrun(worker)
  if worker.doomed and worker.current_queue then
    charge_time(debtor(worker), math.max(now - worker.doomed, 0))
  end
end

-- An owner with nothing queued leaves, unless it has a job under way or has had more than others.
local function leave_fair_share_if_even(owner)
  if call('ZSCORE', 'tf:turns', owner) - (call('GET', 'tf:clock') or 0) <= 1
      and call('EXISTS', unpack(queue_keys(owner, 'rq:wip:'))) == 0 then
    call('ZREM', 'tf:turns', owner)
  end
end

-- The jobs in the queues of each device and priority, and those of the caller.
function commands.depths(args)
  local depths = {0, 0, 0, 0, 0, 0, 0, 0, 0}
  for _, owner in ipairs(call('ZRANGE', 'tf:turns', 0, -1)) do
    for i, queue in ipairs(queue_keys(owner)) do depths[i] = depths[i] + call('LLEN', queue) end
  end
  return {depths, queued_jobs(args.owner)}
end
