-- Calls: jobs whose submitter waits with the request in hand.
--
-- While a job `shares` the memory of a host it is not durable. Its inputs may be only in a `buffer`
-- there, and its large outputs may go to another. Its gateway makes it durable before it answers 202.

-- The address of each live worker's shared memory, or ''.
function commands.shared_memories()
  local addresses = {}
  for _, device in ipairs(DEVICES) do
    for _, name in ipairs(live_workers(device)) do
      addresses[#addresses + 1] = call('HGET', worker_key(name), 'shares') or ''
    end
  end
  return addresses
end

-- Says whether it is durable. If not, it has ended or is about to. `parts` have the constants, and
-- then the bytes of the buffer.
function commands.make_durable(args)
  local id, key = args.id, job_key(args.id)
  local job = reconciled(id, 'hands_over', 'device', 'peak_bytes', 'estimate', 'longest', 'heavy')
  if not job.owner or job.finished or job.hands_over then return 0 end
  call('HDEL', key, 'shares', 'buffer')
  if args.parts then
    call('HSET', key, 'constant_parts', args.parts)
    call('ZREM', 'tf:trash', id)
    back_up_again(id)
  end
  if not job.started then wake(runs_on(job.device), job) end
  return 1
end

-- For a worker that finds the buffer gone.
function commands.constant_parts(args) return call('HGET', job_key(args.id), 'constant_parts') end

-- Says whether the worker may leave the outputs in shared memory. Then the gateway waits for them.
function commands.hand_over(args)
  local job = held_job(args.worker, args.id, 'shares')
  return job and job.shares and call('HSET', job_key(args.id), 'hands_over', '1') and 1 or 0
end

-- The request that made the job has hung up. Unless another was given the job, it is cancelled,
-- and a request with the same idempotency key makes a new one.
function commands.abandon_call(args)
  local job = reconciled(args.id, 'replayed', 'once')
  if not job.owner or job.finished or job.replayed then return end
  commands.cancel_job(args)
  if job.once and call('GET', job.once) == args.id then call('DEL', job.once) end
end
