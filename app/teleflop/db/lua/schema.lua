-- The Redis keys of format 1. Those under rq: are RQ's own. Where a stored name is not the word
-- that the code uses, that word is in brackets.
--
--   rq:job:<id>             hash  RQ's fields, and ours beside them: among them once [idempotency
--                                 key], heavy [largest input], unfit_since [unschedulable] and
--                                 kept [inputs that were not durable]; once it has been paused,
--                                 spent, due and resumed, which is 0 during a pause; while it has
--                                 one, checkpoint, checkpoint_blobs and checkpoint_spent
--                                 Its peak_bytes are the least that it needs, and it reserves
--                                 the planned peak. A call has carried, and until it is durable
--                                 shares, buffer and hands_over. replayed marks a repeated request.
--                                 label and webhook are its submitter's, and delivery says how
--                                 that stands.
--   rq:queue:<name>         list  queued jobs; a name is <device>-<priority>, then -<owner>
--   rq:wip: rq:finished: rq:failed: rq:canceled:<name>   RQ's registries
--   rq:worker:<name>        hash  RQ's fields, and ours beside them: enrolled [registered]; paused,
--                                 as words of the form <job>:<queue>; and doomed, the time when
--                                 its running job was ended; shares, its shared memory
--   tf:backups              hash  for each unfinished job, enough to end it if RQ deletes its hash
--   tf:array:<ref>          hash  owner, record, data, expires, pins, has_parts, read_until,
--                                 deleted, charged, holders [workers that cache it], alias and
--                                 readers [owners that it is shared with]; and while it is not
--                                 durable keeper, watched, fault and lost
--   tf:aliases:<owner>      hash  the ref for each alias
--   tf:named:<owner>, tf:shared:<owner>  zset  its arrays with aliases; others' that it may read
--   tf:kept:<worker>        zset  the arrays that only it has, by what it is asked to do with them
--   tf:upload:<id>          hash  owner, record, charged, sealed, result, and each part by number
--   tf:owner:<owner>        hash  its API key's name, digest, created and revoked; bytes; quotas;
--                                 webhook_secret; last_event, and watched while a reader waits
--   tf:events:<owner>       list  the latest ends of its jobs
--   tf:streams:<owner>      zset  its open streams of events, by when their leases run out
--   tf:delivery:<id>        hash  a job's webhook until it is over: target, event and attempts
--   tf:deliveries:<owner>   zset  those jobs, by when their next attempt is due
--   tf:delivering           zset  the owners that may have some
--   tf:owners               zset  the owners that were given an API key, by age
--   tf:keys                 hash  the owner for the digest of each valid API key
--   tf:rate:<owner>         the time by which its recent requests are paid for
--   tf:jobs:<owner>, tf:arrays:<owner>   zset  ids in their own order, for listing
--   tf:turns                zset  [fair share] owners with unfinished jobs, by their running time
--   tf:clock                [virtual time] the score in tf:turns at which a newcomer starts
--   tf:expiring             zset  jobs, arrays and uploads, by the time when they expire
--   tf:trash                zset  [garbage] blobs without a record, by when they may be removed
--   tf:leases:<device>      zset  workers, by the time when their lease runs out
--   tf:idle:<device>        zset  workers that wait for a job, by the time when they began to
--   tf:doorbell:<worker>    list  a token that wakes it
--   tf:listening:<device>   zset  workers that are in a long job, and can be nudged
--   tf:nudge:<worker>       list  a token that has it come for a turn
--   tf:once:<owner>:<hash>  [idempotency key] the job that it made
--   tf:metrics              hash  counters
--   tf:store                [marker] the blob that marks the store to which these records belong
--   tf:reaped               the time of the last look at the leases
--   tf:ended                channel  the ids of watched jobs as they end, and of arrays as they are
--                                 written; events:<owner> and deliveries, when there are new ones
--   tf:done:<id>            list  a token, for a second, that ends its submitter's wait for a job:
--                                 in MessagePack, the job's reply if that is small
--
-- Python calls the functions of `commands`, each with one table of named arguments. It may call
-- again when a reply is lost, so every one is safe to repeat. Times are microseconds by this
-- server's clock, so the hosts' clocks need not agree.

local commands = {}
local now  -- set as each command starts

local SECOND = 1000000
local DEFAULT_OWNER = 'default'
local DEVICES = {'cuda', 'cpu'}

-- Lua's own conversion keeps only 14 digits.
local function whole(number) return string.format('%d', number) end

local function job_key(id) return 'rq:job:' .. id end
local function queue_key(name) return 'rq:queue:' .. name end
local function worker_key(name) return 'rq:worker:' .. name end
local function array_key(ref) return 'tf:array:' .. ref end
local function owner_key(owner) return 'tf:owner:' .. owner end

local function words(text) return string.gmatch(text or '', '%S+') end
