-- Garbage collection. A blob is a draft from before it is written until its record is made, and a
-- draft becomes garbage after a day. So whatever is killed in between leaves no file for good.

local DRAFT_TIME = 24 * 3600 * SECOND

local function is_draft(blob)
  return (tonumber(call('ZSCORE', 'tf:trash', blob)) or 0) > now
end

function commands.draft(args)
  call('ZADD', 'tf:trash', now + DRAFT_TIME, args.blob)
end

-- Whether the blob was still a draft, and so is now garbage.
function commands.abandon(args)
  call('ZADD', 'tf:trash', 'XX', 0, args.blob)
  return call('ZSCORE', 'tf:trash', args.blob) and 1 or 0
end

-- The name of a checkpoint's blob is the id of its job, a dash and more.
local function is_in_checkpoint(blob)
  local id = blob:match('^(.+)%-')
  local blobs = id and call('HGET', job_key(id), 'checkpoint_blobs')
  return blobs and blobs:find(blob, 1, true)
end

function commands.mark_orphans(args)
  for _, blob in ipairs(args.blobs) do
    if call('EXISTS', array_key(blob), job_key(blob)) == 0 and not is_in_checkpoint(blob) then
      call('ZADD', 'tf:trash', 'NX', 0, blob)
    end
  end
end

function commands.garbage()
  return call('ZRANGEBYSCORE', 'tf:trash', '-inf', now, 'LIMIT', 0, 100)
end

function commands.collected(args) call('ZREM', 'tf:trash', unpack(args.blobs)) end

function commands.get_marker() return call('GET', 'tf:store') end

-- Gives the marker that counts: the first to be set.
function commands.set_marker(args)
  call('SET', 'tf:store', args.blob, 'NX')
  local marker = commands.get_marker()
  if marker == args.blob then commands.collected{blobs = {marker}} else commands.abandon(args) end
  return marker
end
