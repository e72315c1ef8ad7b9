-- Makes each script all or nothing. Redis runs a script alone, but keeps the writes that it made
-- before an error, such as a command that the ACL denies or a damaged record. So `call` keeps an
-- undo log. Redis checks memory, its disk and its replicas only as a script starts.

local last_write, deferred, allowed  -- set as each script starts

-- Some fields of a hash, by name.
local function read(key, ...)
  local names, values, record = {...}, redis.call('HMGET', key, ...), {}
  for i = 1, #names do
    if values[i] then record[names[i]] = values[i] end
  end
  return record
end

local function every_other(first, _, ...)
  if first then return first, every_other(...) end
end

local function restore_fields(old, _, key, ...)
  for _, name in ipairs{...} do
    if old[name] then redis.call('HSET', key, name, old[name])
    else redis.call('HDEL', key, name) end
  end
end

local function restore_key(old, _, key)  -- a hash or a string
  redis.call('DEL', key)
  if type(old) == 'string' then return redis.call('SET', key, old) end
  for i = 1, old and #old or 0, 2 do redis.call('HSET', key, old[i], old[i + 1]) end
end

local function restore_scores(old, _, key, ...)
  for i, member in ipairs{...} do
    if old[i] then redis.call('ZADD', key, old[i], member) else redis.call('ZREM', key, member) end
  end
end

-- For a write of one member, whose reply says whether it changed anything.
local function undo_with(command)
  return function(_, changed, key, member)
    if changed == 1 then redis.call(command, key, member) end
  end
end

-- Each write `needs` the other commands that undo it to be allowed. `save` takes its arguments and
-- reads what it will overwrite. `undo` takes that, then its reply and its arguments.
local WRITES = {
  DEL = {
    needs = {'HSET', 'SET'},
    save = function(key)
      return redis.call(redis.call('TYPE', key).ok == 'hash' and 'HGETALL' or 'GET', key)
    end,
    undo = restore_key},
  SET = {
    needs = {'DEL'},
    save = function(key) return redis.call('GET', key) end,
    undo = restore_key},
  HDEL = {needs = {'HSET'}, save = read, undo = restore_fields},
  HSET = {
    needs = {'HDEL'},
    save = function(key, ...) return read(key, every_other(...)) end,
    undo = function(old, _, key, ...) restore_fields(old, _, key, every_other(...)) end},
  HSETNX = {needs = {'HDEL'}, undo = undo_with('HDEL')},
  HINCRBY = {  -- A counter that did not exist is left at 0, which means the same.
    needs = {},
    undo = function(_, _, key, name, amount) redis.call('HINCRBY', key, name, whole(-amount)) end},
  SADD = {needs = {'SREM'}, undo = undo_with('SREM')},
  SREM = {needs = {'SADD'}, undo = undo_with('SADD')},
  LPUSH = {needs = {'LPOP'}, undo = function(_, _, key) redis.call('LPOP', key) end},  -- of one
  RPUSH = {needs = {'RPOP'}, undo = function(_, _, key) redis.call('RPOP', key) end},
  LPOP = {
    needs = {'LPUSH'},
    undo = function(_, head, key) return head and redis.call('LPUSH', key, head) end},
  LREM = {  -- of the first match
    needs = {'LINSERT', 'LPUSH'},
    save = function(key, _, element)
      local index = redis.call('LPOS', key, element)
      return index and index > 0 and redis.call('LINDEX', key, index - 1)
    end,
    undo = function(previous, removed, key, _, element)
      if previous then redis.call('LINSERT', key, 'AFTER', previous, element)
      elseif removed == 1 then redis.call('LPUSH', key, element) end
    end},
  ZREM = {
    needs = {'ZADD'},
    save = function(...) return redis.call('ZMSCORE', ...) end,
    undo = restore_scores},
  ZADD = {  -- Of one member. Scripts say NX of a member that is new, which saves the read.
    needs = {'ZREM'},
    save = function(key, option, ...)
      return option ~= 'NX' and redis.call('ZMSCORE', key, select(-1, ...))
    end,
    undo = function(old, added, key, ...)
      if old or added == 1 then restore_scores(old or {}, added, key, select(-1, ...)) end
    end},
}

-- The log is a chain. Each link has the one before it, a write's `undo`, and the arguments for that.
local function undo_back_to(mark)
  while last_write ~= mark do
    local undo = last_write[2]
    undo(unpack(last_write, 3))
    last_write = last_write[1]
  end
end

local function require_allowed(command, key)
  if not allowed[command] then allowed[command] = assert(is_allowed(command, key)) end
end

-- A write whose caller knows what `save` would read. That must not be changed afterwards.
local function overwrite(old, command, ...)
  local write = WRITES[command]
  for i = 1, #write.needs do
    if not allowed[write.needs[i]] then require_allowed(write.needs[i], ...) end
  end
  local reply = redis.call(command, ...)
  last_write, allowed[command] = {last_write, write.undo, old, reply, ...}, true
  return reply
end

local function call(command, ...)
  local write = WRITES[command]
  if not write then return redis.call(command, ...) end
  return overwrite(write.save and write.save(...) or false, command, ...)
end

-- A table as the arguments of HSET. Its numbers are whole.
local function flat(record)
  local list, n = {}, 0
  for name, value in pairs(record) do
    list[n + 1], list[n + 2], n = name, type(value) == 'number' and whole(value) or value, n + 2
  end
  return unpack(list)
end

-- Makes a hash that does not exist, so that there is nothing to save for the undo log.
local function create(key, record)
  require_allowed('DEL', key)
  redis.call('HSET', key, flat(record))
  last_write = {last_write, restore_key, false, false, key}
end

-- For a command that no record depends on, such as a notification. It runs once the script has
-- succeeded, and may fail.
local function defer(...)
  deferred[#deferred + 1] = {...}
end

-- Gives true and the result of `step`; or undoes it, and gives false and the error.
local function atomically(step, ...)
  local undo_mark, deferred_mark = last_write, #deferred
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
  last_write, deferred, allowed = false, {}, {}
  local succeeded, result = atomically(run, unpack(arguments))
  for _, command in ipairs(deferred) do redis.pcall(unpack(command)) end
  last_write, deferred = nil, nil
  if succeeded then return result end
  local missing = missing_permissions()
  if #missing > 0 then return {err = 'NOPERM it lacks ' .. table.concat(missing, ' ')} end
  return {err = 'ROLLEDBACK ' .. arguments[1] .. ': ' .. result}
end
