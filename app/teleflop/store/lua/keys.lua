-- The keys. Those under rq: are RQ's own, so that its tools see our queues, jobs and workers.
--
--   rq:job:<id>             hash  RQ's fields, and ours beside them
--   rq:queue:<name>         list  the ids of queued jobs; a name is <device>-<priority>
--   rq:wip: rq:finished: rq:failed: rq:canceled:<name>   RQ's registries
--   rq:worker:<name>        hash  RQ's fields, and ours beside them
--   tf:array:<ref>          hash  owner, record, data, expires, pins, has_parts, read_until, deleted
--   tf:upload:<id>          hash  owner, record, sealed, result, and each part under its number
--   tf:jobs:<owner>, tf:arrays:<owner>   zset  ids in their own order, for listing
--   tf:expiring             zset  job ids and refs, by the time when they expire
--   tf:trash                zset  blobs that no record names, by the time when they may be removed
--   tf:leases:<device>      zset  workers, by the time when their lease runs out
--   tf:doorbell:<device>    list  tokens that wake idle workers
--   tf:once:<owner>:<hash>  the job that an Idempotency-Key made
--   tf:reaped               the time of the last look at the leases
--   tf:ended                channel  the ids of watched jobs as they end
--   tf:done:<id>            list  a token, for a second, that tells its submitter a job has ended
--
-- Times are microseconds by this server's clock, so the hosts' clocks need not agree.
-- A client may send a command again when its reply is lost, so every one is safe to repeat.

local call = redis.call
local commands = {}

local SECOND = 1000000
local DEVICES = {'cuda', 'cpu'}
local PRIORITIES = {'high', 'normal', 'low'}

local time = call('TIME')
local now = time[1] * SECOND + time[2]

local function job_key(id) return 'rq:job:' .. id end
local function worker_key(name) return 'rq:worker:' .. name end
local function array_key(ref) return 'tf:array:' .. ref end

local function words(text) return string.gmatch(text or '', '%S+') end

-- Newest first: at most `limit` ids of an index that come after `cursor`.
local function page(index, cursor, limit)
  return call('ZREVRANGEBYLEX', index, cursor == '' and '+' or '(' .. cursor, '-', 'LIMIT', 0, limit)
end
