-- Array records. An unfinished job pins its inputs: a pinned array that is deleted, or expires,
-- vanishes for its owner at once, but stays for the job.

-- Newest first: at most `limit` ids of an index that come after `cursor`, and the next cursor.
local function page(index, cursor, limit)
  local from = cursor and '(' .. cursor or '+'
  local ids = call('ZREVRANGEBYLEX', index, from, '-', 'LIMIT', 0, limit + 1)
  return ids, #ids > limit and table.remove(ids) and ids[#ids]
end

-- With `reader`, it has what that one may know of its names.
local function array_reply(ref, with_data, reader)
  local reply = call('HMGET', array_key(ref), 'record', 'expires', with_data and 'data' or '')
  if reader then reply[4] = {access.described(ref, reader)} end
  return reply
end

local function bytes_in(record) return tonumber(record:match('"nbytes":(%d+)')) end

-- `array` has a ref, a record and, unless its bytes are in a blob or with a keeper, data.
local function add_array(array, owner, expires, is_listed)
  local has_parts = not (array.data or array.keeper)
  create(array_key(array.ref), {
    owner = owner, expires = whole(expires), record = array.record, data = array.data, pins = '0',
    has_parts = has_parts and '' or nil, keeper = array.keeper,
    charged = charge(owner, bytes_in(array.record))})
  if has_parts then call('ZREM', 'tf:trash', array.ref) end
  if array.keeper then call('ZADD', kept_key(array.keeper), 'NX', HOLD, array.ref) end
  if expires > 0 then call('ZADD', 'tf:expiring', 'NX', whole(expires), array.ref) end
  if is_listed then call('ZADD', 'tf:arrays:' .. owner, 'NX', '0', array.ref) end
end

local function drop_array(ref)
  local array = read(array_key(ref), 'owner', 'charged', 'has_parts', 'read_until', 'keeper')
  if (tonumber(array.read_until) or 0) > now then  -- It stays, and is charged, until then.
    call('HSET', array_key(ref), 'deleted', 1)
    call('ZADD', 'tf:expiring', array.read_until, ref)
    return
  end
  refund(array.owner, array.charged)
  if array.has_parts then call('ZADD', 'tf:trash', 0, ref) end
  if array.keeper then give_chore(array.keeper, ref, FORGET) end
  call('DEL', array_key(ref))
end

local function delete_array(ref)
  call('ZREM', 'tf:expiring', ref)
  local array = read(array_key(ref), 'owner', 'pins', 'alias', 'readers')
  if not array.owner then return end
  if array.alias then access.clear_alias(ref, array.owner) end
  if array.readers then access.set_readers(ref, {}) end
  call('ZREM', 'tf:arrays:' .. array.owner, ref)
  if array.pins == '0' then drop_array(ref) else call('HSET', array_key(ref), 'deleted', 1) end
end

-- A job of `owner` has ended.
local function unpin(ref, owner)
  local key = array_key(ref)
  local pins, array = call('HINCRBY', key, 'pins', -1), read(key, 'deleted', 'owner', 'lender')
  if array.lender and array.owner == owner then access.take_back(ref, array.lender) end
  if pins == 0 and array.deleted then drop_array(ref) end
end

-- `credit` is what its upload is still charged.
function commands.add_array(args)
  local array, bytes = args.array, bytes_in(args.array.record)
  if call('EXISTS', array_key(array.ref)) == 0 then
    if not (array.data or is_draft(array.ref)) then return {'aborted'} end
    local more = math.max(bytes, MIN_CHARGE) - args.credit
    local over = over_storage(args.owner, more, args.default_bytes)
    if over then return over end
    count('bytes uploaded', bytes)
    add_array(array, args.owner, args.ttl == 0 and 0 or now + args.ttl * SECOND, args.listed)
    if args.alias then access.set_alias(array.ref, args.owner, args.alias) end
  end
  return {'array', array_reply(array.ref, false, args.owner)}
end

-- For each of the refs its array, or false.
function commands.get_arrays(args)
  local arrays, find = {}, access.finder(args.owner)
  for i, given in ipairs(args.refs) do
    local ref = find(given)
    arrays[i] = ref and array_reply(ref) or false
  end
  return arrays
end

-- Which of the arrays that a worker caches no job can ask for any more.
function commands.missing_arrays(args)
  local refs = {}
  for _, ref in ipairs(args.refs) do
    if call('EXISTS', array_key(ref)) == 0 then refs[#refs + 1] = ref end
  end
  return refs
end

-- With `durable`, its keeper is asked to write it, and the outcome will be published. With `open`,
-- it comes with its data; or else its parts outlast its expiry by an hour, so a download can end.
function commands.get_array(args)
  local ref = access.finder(args.owner)(args.ref)
  if not ref then return {'missing'} end
  local key = array_key(ref)
  local array = read(key, 'has_parts', 'keeper', 'lost', 'fault')
  if array.lost then return {'lost'} end
  if array.keeper and args.durable then
    call('HSETNX', key, 'watched', '1')
    local fault = request_write(ref, array)
    if fault then return {'fault', fault} end
  end
  if array.has_parts and args.open then call('HSET', key, 'read_until', now + 3600 * SECOND) end
  return {'array', array_reply(ref, args.open, args.owner)}
end

-- `index` is arrays, named or shared.
function commands.list_arrays(args)
  local index, arrays = 'tf:' .. args.index .. ':' .. args.owner, {}
  local refs, cursor = page(index, args.cursor, args.limit)
  for _, ref in ipairs(refs) do
    if access.can_read(ref, args.owner) then
      arrays[#arrays + 1] = array_reply(ref, false, args.owner)
    elseif call('EXISTS', array_key(ref)) == 0 then  -- An earlier release removed it.
      call('ZREM', index, ref)
    end
  end
  return {arrays, cursor}
end

function commands.delete_array(args)
  if not is_live_array(args.ref, args.owner) then return 0 end
  call('HDEL', array_key(args.ref), 'read_until')
  delete_array(args.ref)
  return 1
end

function commands.delete_arrays(args)
  local find = access.finder(args.owner)
  for _, given in ipairs(args.refs) do
    local ref = find(given)
    if ref then commands.delete_array{owner = args.owner, ref = ref} end
  end
end

-- Deletes those of a page that are neither named nor shared. Gives their number, their bytes and
-- the next cursor.
function commands.prune_arrays(args)
  local refs, cursor = page('tf:arrays:' .. args.owner, args.cursor, args.limit)
  local number, bytes = 0, 0
  for _, ref in ipairs(refs) do
    if is_live_array(ref, args.owner) and access.is_anonymous(ref, args.owner) then
      number, bytes = number + 1, bytes + bytes_in(call('HGET', array_key(ref), 'record'))
      if not args.dry_run then commands.delete_array{owner = args.owner, ref = ref} end
    end
  end
  return {number, bytes, cursor}
end

do
  local function expiry(ttl) return ttl == 0 and 0 or now + ttl * SECOND end  -- 0 is never.

  local function set_expiry(ref, expires)
    call('HSET', array_key(ref), 'expires', whole(expires))
    if expires == 0 then call('ZREM', 'tf:expiring', ref)
    else call('ZADD', 'tf:expiring', whole(expires), ref) end
  end

  -- No life is shortened.
  function commands.renew_arrays(args)
    local expires, find = expiry(args.ttl), access.finder(args.owner)
    for _, given in ipairs(args.refs) do
      local ref = find(given)
      local present = ref and is_live_array(ref, args.owner)
        and tonumber(call('HGET', array_key(ref), 'expires'))
      if present and present > 0 and (expires == 0 or expires > present) then
        set_expiry(ref, expires)
      end
    end
  end

  -- Sets whichever of `alias`, `ttl` and `shared_with` are given. An alias of '' is none.
  function commands.change_array(args)
    local ref, owner = args.ref, args.owner
    if not is_live_array(ref, owner) then return {'missing'} end
    if args.shared_with then
      local owners, readers = access.owners_by_name(), {}
      for _, name in ipairs(args.shared_with) do
        if not owners[name] then return {'no_key', name} end
        if owners[name] ~= owner then readers[#readers + 1] = owners[name] end
      end
      access.set_readers(ref, readers)
    end
    if args.alias == '' then access.clear_alias(ref, owner)
    elseif args.alias then access.set_alias(ref, owner, args.alias) end
    if args.ttl then set_expiry(ref, expiry(args.ttl)) end
    return {'array', array_reply(ref, false, owner)}
  end
end

-- Charges a page of the arrays that were stored before there were quotas. Gives the next cursor.
function commands.charge_old_arrays(args)
  local refs, cursor = page('tf:arrays:' .. DEFAULT_OWNER, args.cursor, 1000)
  for _, ref in ipairs(refs) do
    local array = read(array_key(ref), 'record', 'charged')
    if array.record and not array.charged then
      call('HSET', array_key(ref), 'charged', charge(DEFAULT_OWNER, bytes_in(array.record)))
    end
  end
  return cursor
end
