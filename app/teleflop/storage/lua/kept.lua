-- Arrays that are not durable: their bytes are only in the memory of one worker, their keeper.
--
-- A keeper has an index of them, whose scores say what it is asked to do. It learns of those chores
-- in the reply to its next claim or turn, so they cost no trip of their own.

local HOLD, WRITE, FORGET = '0', '1', '2'

local function kept_key(name) return 'tf:kept:' .. name end

local function kept_by(name, lowest, highest)
  return call('ZRANGEBYSCORE', kept_key(name), lowest, highest)
end

local function keeps_any(name)
  return #call('ZRANGEBYSCORE', kept_key(name), HOLD, WRITE, 'LIMIT', 0, 1) > 0
end

local function ring(name) return call('RPUSH', 'tf:doorbell:' .. name, '1') end

local function give_chore(name, ref, chore)
  local worker = read(worker_key(name), 'device', 'has_chores', 'current_job')
  if not worker.device or call('ZSCORE', kept_key(name), ref) == chore then return end
  call('ZADD', kept_key(name), chore, ref)
  if worker.has_chores then return end
  call('HSET', worker_key(name), 'has_chores', '1')
  if not worker.current_job then ring(name) end
end

-- The refs to forget and those to write. One that is about to stop writes all that it keeps. A lost
-- reply does no harm: a write is asked for until it is done, and an idle worker checks what it has.
local function take_chores(name, worker)
  local is_leaving = worker.stopping or worker.draining
  if not (worker.has_chores or is_leaving) then return end
  local forget = kept_by(name, FORGET, FORGET)
  local write = kept_by(name, is_leaving and HOLD or WRITE, WRITE)
  for _, ref in ipairs(forget) do call('ZREM', kept_key(name), ref) end
  if #write == 0 then call('HDEL', worker_key(name), 'has_chores') end
  return #forget + #write > 0 and {forget, write}
end

-- Asks the keeper to write an array. Gives the problem, once, if its last attempt failed.
local function request_write(ref, array)
  if array.fault then
    call('HDEL', array_key(ref), 'fault')
    return array.fault
  end
  give_chore(array.keeper, ref, WRITE)
end

-- The record stays until it expires, so that whoever asks is told why. It is no longer charged.
local function lose_array(ref)
  local array = read(array_key(ref), 'owner', 'keeper', 'charged', 'watched')
  if not array.keeper then return end
  refund(array.owner, array.charged)
  call('HSET', array_key(ref), 'lost', '1', 'charged', '0')
  call('ZREM', kept_key(array.keeper), ref)
  call('ZREM', 'tf:arrays:' .. array.owner, ref)
  if array.watched then defer('PUBLISH', 'tf:ended', ref) end
end

local function lose_all(name)
  for _, ref in ipairs(kept_by(name, '-inf', '+inf')) do
    commands.abandon{blob = ref}  -- It may be half written.
    try_record(ref, lose_array, ref)
  end
  defer('DEL', kept_key(name))
end
