-- Uploads in parts. The blob of one is a draft, and both last a day. Each attempt at a part is a
-- file of its own, so a late one cannot spoil an array that is already complete.

local function upload_key(id) return 'tf:upload:' .. id end

-- The Redis key of the caller's upload, if it exists.
local function live_upload(args)
  return call('HGET', upload_key(args.id), 'owner') == args.owner and upload_key(args.id)
end

local function refund_upload(key)
  refund(unpack(call('HMGET', key, 'owner', 'charged')))
  call('HDEL', key, 'charged')
end

-- The file's size counts toward the quota from now until it is an array.
function commands.begin_upload(args)
  if live_upload(args) then return false end
  local over = over_storage(args.owner, math.max(args.size, MIN_CHARGE), args.default_bytes)
  if over then return over end
  commands.draft(args)
  create(upload_key(args.id),
         {owner = args.owner, record = args.record, charged = charge(args.owner, args.size)})
  call('ZADD', 'tf:expiring', now + DRAFT_TIME, args.id)
end

function commands.get_upload(args)
  local key = live_upload(args)
  return key and call('HMGET', key, 'record', 'result')
end

-- Whether the part counts, and the attempt that it replaces.
function commands.put_part(args)
  local sealed, earlier = unpack(call('HMGET', upload_key(args.id), 'sealed', args.number))
  if earlier == args.part then return {1} end
  if sealed or not live_upload(args) then return {0} end
  call('HSET', upload_key(args.id), args.number, args.part)
  return {1, earlier}
end

-- Gives the parts. Once they are all there, none can be replaced.
function commands.seal_upload(args)
  local key, parts, is_whole = live_upload(args), {}, true
  if not key then return false end
  for number = 0, args.parts - 1 do
    parts[number + 1] = call('HGET', key, number)
    is_whole = is_whole and parts[number + 1]
  end
  if is_whole then call('HSET', key, 'sealed', 1) end
  return parts
end

-- Gives the array that counts: the first to be named. Only then does it get its `alias`.
function commands.end_upload(args)
  local key = live_upload(args)
  if not key then return args.ref end
  refund_upload(key)
  local is_first = call('HSETNX', key, 'result', args.ref) == 1
  if is_first and args.alias and is_live_array(args.ref, args.owner) then
    access.set_alias(args.ref, args.owner, args.alias)
  end
  return call('HGET', key, 'result')
end

function commands.delete_upload(args)
  refund_upload(upload_key(args.id))
  call('ZREM', 'tf:expiring', args.id)
  call('DEL', upload_key(args.id))
end
