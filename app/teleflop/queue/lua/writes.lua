-- What a keeper reports of its attempt to write an array.

-- A job that waits for it may be for any worker.
local function announce_write(ref, array)
  if array.watched then defer('PUBLISH', 'tf:ended', ref) end
  if array.pins == '0' then return end
  for _, device in ipairs(DEVICES) do
    for _, name in ipairs(call('ZRANGE', 'tf:idle:' .. device, 0, -1)) do ring(name) end
  end
end

function commands.array_written(args)
  local ref, key = args.array.ref, array_key(args.array.ref)
  local array = read(key, 'keeper', 'lost', 'has_parts', 'watched', 'pins')
  if array.has_parts then return end
  if array.keeper ~= args.worker or array.lost then return call('ZADD', 'tf:trash', 0, ref) end
  call('HSET', key, 'record', args.array.record, 'has_parts', '')
  call('HDEL', key, 'keeper', 'fault', 'watched')
  call('ZREM', 'tf:trash', ref)
  call('ZREM', kept_key(args.worker), ref)
  announce_write(ref, array)
end

-- `fault` is the problem. Without one, the worker does not have the array.
function commands.array_not_written(args)
  local ref, key = args.ref, array_key(args.ref)
  local array = read(key, 'keeper', 'lost', 'watched')
  if array.keeper ~= args.worker or array.lost then return end
  if not args.fault then return lose_array(ref) end
  if call('ZSCORE', kept_key(args.worker), ref) == WRITE then
    call('ZADD', kept_key(args.worker), HOLD, ref)
    call('HSET', key, 'fault', args.fault)
    if array.watched then defer('PUBLISH', 'tf:ended', ref) end
  end
end
