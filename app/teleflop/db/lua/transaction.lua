-- Makes each script all or nothing. Redis runs a script alone, but keeps the writes that it made
-- before an error, such as a command that the ACL denies or a damaged record. So `call` keeps an
-- undo log. Redis checks memory, its disk and its replicas only as a script starts.

local undo_log, undo_length, deferred, allowed  -- set as each script starts

-- Each write, and the commands that must be allowed before it starts, so that it can be undone.
local WRITES = {
  DEL = {'DEL', 'HSET', 'SET'}, HDEL = {'HDEL', 'HSET'}, HINCRBY = {}, HSET = {'HDEL', 'HSET'},
  HSETNX = {'HDEL'}, LPUSH = {'LPOP'}, LREM = {'LINSERT', 'LPUSH'}, RPUSH = {'RPOP'},
  SADD = {'SREM'}, SET = {'DEL', 'SET'}, SREM = {'SADD'}, ZADD = {'ZADD', 'ZREM'}, ZREM = {'ZADD'},
}

-- Logs the command that undoes a write. The log is flat, with five slots to a command.
local function on_undo(command, key, a, b, c)
  local log, n = undo_log, undo_length
  log[n + 1], log[n + 2], log[n + 3], log[n + 4], log[n + 5] =
    command, key, a or false, b or false, c or false
  undo_length = n + 5
end

local function undo_back_to(length)
  while undo_length > length do
    undo_length = undo_length - 5
    local command = {}
    for i = undo_length + 1, undo_length + 5 do
      local word = undo_log[i]
      command[#command + 1] = type(word) == 'number' and whole(word) or word or nil
    end
    redis.call(unpack(command))
  end
end

local function save_fields(key, ...)
  local names, values = {...}, redis.call('HMGET', key, ...)
  for i = 1, #names do on_undo(values[i] and 'HSET' or 'HDEL', key, names[i], values[i]) end
end

local function save_string(key)
  local value = redis.call('GET', key)
  on_undo(value and 'SET' or 'DEL', key, value)
end

local function every_other(first, _, ...)
  if first then return first, every_other(...) end
end

-- Each write has a function in one of these: to run before it, or after it and with its reply.
local BEFORE, AFTER = {HDEL = save_fields, SET = save_string}, {}

function BEFORE.HSET(key, ...) save_fields(key, every_other(...)) end

function BEFORE.DEL(key)  -- of one hash or string
  if redis.call('TYPE', key).ok ~= 'hash' then return save_string(key) end
  local flat = redis.call('HGETALL', key)
  for i = 1, #flat, 2 do on_undo('HSET', key, flat[i], flat[i + 1]) end
end

function BEFORE.ZREM(key, ...)
  for i, score in ipairs(redis.call('ZMSCORE', key, ...)) do
    if score then on_undo('ZADD', key, score, (select(i, ...))) end
  end
end

-- Of one member. Scripts say NX of a member that is new, which saves this read.
function BEFORE.ZADD(key, option, ...)
  if option ~= 'NX' then BEFORE.ZREM(key, select(-1, ...)) end
end

function AFTER.ZADD(added, key, ...)
  if added == 1 then on_undo('ZREM', key, select(-1, ...)) end
end

function AFTER.HSETNX(added, key, field) if added == 1 then on_undo('HDEL', key, field) end end
function AFTER.SADD(added, key, member) if added == 1 then on_undo('SREM', key, member) end end
function AFTER.SREM(removed, key, member) if removed == 1 then on_undo('SADD', key, member) end end
function AFTER.LPUSH(_, key) on_undo('LPOP', key) end  -- of one element
function AFTER.RPUSH(_, key) on_undo('RPOP', key) end

-- A counter that did not exist is left at 0, which means the same.
function AFTER.HINCRBY(_, key, field, amount) on_undo('HINCRBY', key, field, -amount) end

-- LREM is of the first match. Its place is known only before, and its success only after.
local previous

function BEFORE.LREM(key, _, element)
  local index = redis.call('LPOS', key, element)
  previous = index and index > 0 and redis.call('LINDEX', key, index - 1)
end

function AFTER.LREM(removed, key, _, element)
  if previous then on_undo('LINSERT', key, 'AFTER', previous, element)
  elseif removed == 1 then on_undo('LPUSH', key, element) end
end

local function require_undo(command, key)
  if not allowed[command] then allowed[command] = assert(is_allowed(command, key)) end
end

local function call(command, ...)
  local undoing = WRITES[command]
  if not undoing then return redis.call(command, ...) end
  for i = 1, #undoing do require_undo(undoing[i], (...)) end
  local before, after = BEFORE[command], AFTER[command]
  if before then before(...) end
  local reply = redis.call(command, ...)
  if after then after(reply, ...) end
  return reply
end

-- Some fields of a hash, by name.
local function read(key, ...)
  local names, values, record = {...}, redis.call('HMGET', key, ...), {}
  for i = 1, #names do
    if values[i] then record[names[i]] = values[i] end
  end
  return record
end

-- A table as the arguments of HSET. Its numbers are whole.
local function flat(record)
  local list = {}
  for name, value in pairs(record) do
    list[#list + 1] = name
    list[#list + 1] = type(value) == 'number' and whole(value) or value
  end
  return unpack(list)
end

-- Makes a hash that does not exist, so that there is nothing to save for the undo log.
local function create(key, record)
  require_undo('DEL', key)
  redis.call('HSET', key, flat(record))
  on_undo('DEL', key)
end

-- As HSET, for a caller who knows the fields' `old` values, so that they need not be read.
local function update(key, old, ...)
  require_undo('HSET', key)
  require_undo('HDEL', key)
  redis.call('HSET', key, ...)
  for i = 1, select('#', ...), 2 do
    local name = select(i, ...)
    on_undo(old[name] and 'HSET' or 'HDEL', key, name, old[name])
  end
end

-- For a command that no record depends on, such as a notification. It runs once the script has
-- succeeded, and may fail.
local function defer(...)
  deferred[#deferred + 1] = {...}
end

-- Gives true and the result of `step`; or undoes it, and gives false and the error.
local function atomically(step, ...)
  local undo_mark, deferred_mark = undo_length, #deferred
  local succeeded, result = pcall(step, ...)
  if succeeded then return true, result end
  undo_back_to(undo_mark)
  while #deferred > deferred_mark do table.remove(deferred) end
  return false, type(result) == 'table' and result.err or tostring(result)
end

-- As `atomically`, for the step on one record, which must not hold up the others if it is damaged.
-- A missing permission is no fault of the record's, and fails the whole script.
local function try_record(id, step, ...)
  local succeeded, result = atomically(step, ...)
  if not succeeded then
    commands.check_permissions()
    redis.log(redis.LOG_WARNING, 'Teleflop skips ' .. id .. ': ' .. result)
  end
  return succeeded, result
end

local function run(name, packed)
  local time = redis.call('TIME')
  now = time[1] * SECOND + time[2]
  return commands[name](cmsgpack.unpack(packed))
end

local function dispatch(_, arguments)
  undo_log, undo_length, deferred, allowed = {}, 0, {}, {}
  local succeeded, result = atomically(run, unpack(arguments))
  for _, command in ipairs(deferred) do redis.pcall(unpack(command)) end
  undo_log, deferred = nil, nil
  if succeeded then return result end
  local missing = missing_permissions()
  if #missing > 0 then return {err = 'NOPERM it lacks ' .. table.concat(missing, ' ')} end
  return {err = 'ROLLEDBACK ' .. arguments[1] .. ': ' .. result}
end
