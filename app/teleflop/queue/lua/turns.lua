-- What a worker asks in the middle of a long job: whose turn it is now.

-- Fails a job that has had more running time than it asked for, and says whether it did.
local function fail_if_late(id, job)
  local spent = (job.spent or 0) + running_time(job)
  if spent <= job.time_limit * SECOND then return false end
  fail_job(id, 'timed_out', 504,
    'The job ran for more than ' .. job.time_limit .. ' s. Submit it with a larger timeout.',
    {compute_ms = math.floor(spent / 1000)})
  return true
end

-- The job comes before its owner's queued ones again once they have had as long as it just had.
local function pause(name, id, fraction)
  local key = worker_key(name)
  local job = held_job(name, id, 'owner', 'started', 'resumed', 'spent', 'time_limit')
  if job and not fail_if_late(id, job) then
    local ran = running_time(job)
    call('HSET', job_key(id), 'progress', fraction, 'resumed', '0', 'due', whole(now + ran),
         'spent', whole((job.spent or 0) + ran))
    join_fair_share(job.owner)
    charge_time(job.owner, ran)
    call('HINCRBY', key, 'busy_time', whole(ran))
  end
  local worker = read(key, 'paused', 'current_queue', 'doomed')
  charge_overrun(worker)
  call('HSET', key, 'paused', (worker.paused or '') .. ' ' .. id .. ':' .. worker.current_queue)
  call('HDEL', key, 'current_job', 'current_queue', 'doomed')
end

-- Pauses the running job and goes on to claim, which may well give the same one.
function commands.turn(args)
  local name, id = args.worker, args.id
  if call('HGET', worker_key(name), 'current_job') == id then pause(name, id, args.fraction) end
  return commands.claim(args)
end

-- The worker has dropped a job that had ended, and goes on to claim.
function commands.let_go(args)
  free_worker(args.worker, args.id)
  return commands.claim(args)
end

-- A job has run out of memory. If others may have had a part of it, it is queued to run alone.
function commands.retry_alone(args)
  local name, id = args.worker, args.id
  local job, worker = held_job(name, id, 'alone', 'owner', 'started', 'resumed'), read_worker(name)
  if not job then return 1 end  -- It has ended, or the last reply was lost.
  if job.alone or not worker.paused and #workers_of_card(worker) == 1 then return 0 end
  call('HSET', job_key(id), 'alone', whole(now))
  charge_time(job.owner, running_time(job))
  requeue(id)
  free_worker(name, id)
  return 1
end

function commands.trimmed(args)
  local key = worker_key(args.worker)
  if call('HDEL', key, 'must_trim') == 0 then return end
  call('HSET', key, 'trimmed', whole(now))
  for _, each in ipairs(workers_of_card(read_worker(args.worker))) do ring(each.name) end
end
