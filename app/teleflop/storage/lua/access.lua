-- Who may read an array, and by what name.
--
-- An array's own record decides: its `owner`, `alias` and `readers`. The indexes only find it, and
-- may name one that is gone. Readers are owners, so a new API key under an old name is not one.

local access = {}

local function is_live_array(ref, owner)
  local array = call('HMGET', array_key(ref), 'owner', 'expires', 'deleted')
  local expires = tonumber(array[2])
  return array[1] == owner and not array[3] and (expires == 0 or expires > now)
end

-- The name of the owner's API key, unless that is revoked.
function access.key_name(owner)
  local key = read(owner_key(owner), 'name', 'revoked')
  return not key.revoked and key.name
end

function access.owners_by_name()
  local owners = {}
  for _, owner in ipairs(call('ZRANGE', 'tf:owners', 0, -1)) do
    local name = access.key_name(owner)
    if name then owners[name] = owner end
  end
  return owners
end

-- A share holds only while the owner's API key is valid, and so could take it back.
function access.can_read(ref, reader)
  if is_live_array(ref, reader) then return true end
  local array = read(array_key(ref), 'owner', 'readers')
  for each in words(array.readers) do
    if each == reader then
      return is_live_array(ref, array.owner) and access.key_name(array.owner)
    end
  end
end

-- A function from a ref, `@alias` or `@owner/alias` to the ref of an array that `reader` may read.
function access.finder(reader)
  local owners
  return function(ref)
    if ref:sub(1, 1) == '@' then
      local owner, name, alias = reader, ref:match('^@([^/]*)/(.*)$')
      if name then
        owners = owners or access.owners_by_name()
        owner = owners[name]
      end
      ref = owner and call('HGET', 'tf:aliases:' .. owner, alias or ref:sub(2))
    end
    return ref and access.can_read(ref, reader) and ref
  end
end

-- An array's alias; its owner's name if that is not `reader`; and if it is, its readers' names.
function access.described(ref, reader)
  local array, names = read(array_key(ref), 'owner', 'alias', 'readers'), {}
  if array.owner and array.owner ~= reader then
    return array.alias or false, access.key_name(array.owner), names
  end
  for each in words(array.readers) do names[#names + 1] = access.key_name(each) or nil end
  return array.alias or false, false, names
end

function access.is_anonymous(ref, owner)
  local alias, _, readers = access.described(ref, owner)
  return not alias and #readers == 0
end

function access.clear_alias(ref, owner)
  local alias = call('HGET', array_key(ref), 'alias')
  if alias then
    call('HDEL', array_key(ref), 'alias')
    call('HDEL', 'tf:aliases:' .. owner, alias)
  end
  call('ZREM', 'tf:named:' .. owner, ref)
end

-- The array that had the alias loses it.
function access.set_alias(ref, owner, alias)
  local holder = call('HGET', 'tf:aliases:' .. owner, alias)
  if holder then access.clear_alias(holder, owner) end
  access.clear_alias(ref, owner)
  call('HSET', array_key(ref), 'alias', alias)
  call('HSET', 'tf:aliases:' .. owner, alias, ref)
  call('ZADD', 'tf:named:' .. owner, 'NX', '0', ref)
end

function access.set_readers(ref, readers)
  local key = array_key(ref)
  for reader in words(call('HGET', key, 'readers')) do call('ZREM', 'tf:shared:' .. reader, ref) end
  for _, reader in ipairs(readers) do call('ZADD', 'tf:shared:' .. reader, 'NX', '0', ref) end
  if readers[1] then call('HSET', key, 'readers', table.concat(readers, ' '))
  else call('HDEL', key, 'readers') end
end

do
  local function hand_over(ref, heir)
    local array = read(array_key(ref), 'owner', 'charged')
    refund(array.owner, array.charged)
    call('HSET', array_key(ref), 'owner', heir, 'charged', charge(heir, tonumber(array.charged)))
  end

  -- A reader decides how long its job waits. So an array that is gone for all but that job becomes
  -- the reader's to pay for, until the job ends. Its `lender` is its true owner meanwhile.
  function access.charge_reader(ref, reader)
    local array = read(array_key(ref), 'owner', 'deleted', 'lender')
    if array.deleted and not array.lender then
      call('HSET', array_key(ref), 'lender', array.owner)
      hand_over(ref, reader)
    end
  end

  function access.take_back(ref, lender)
    call('HDEL', array_key(ref), 'lender')
    hand_over(ref, lender)
  end
end
