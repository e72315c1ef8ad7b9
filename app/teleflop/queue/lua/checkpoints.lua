-- The checkpoint of a long job: the record that its worker made, the blobs that this names, and the
-- running time that it stands for. They are fields of the job, and its end frees the blobs.

-- The job's backup names them too, in case RQ deletes its hash.
local function replace_checkpoint_blobs(id, blobs)
  local kept, backup = {}, call('HGET', 'tf:backups', id)
  for _, blob in ipairs(blobs) do
    kept[blob] = true
    call('ZREM', 'tf:trash', blob)
  end
  for blob in words(call('HGET', job_key(id), 'checkpoint_blobs')) do
    if not kept[blob] then call('ZADD', 'tf:trash', 0, blob) end
  end
  local names = table.concat(blobs, ' ')
  call('HSET', job_key(id), 'checkpoint_blobs', names)
  if backup then
    backup = cjson.decode(backup)
    backup.checkpoint_blobs = names
    call('HSET', 'tf:backups', id, cjson.encode(backup))
  end
end

-- Each of `blobs` is a draft, or belongs to the last checkpoint. Says whether it was recorded.
function commands.record_checkpoint(args)
  local id, key = args.id, job_key(args.id)
  local job = held_job(args.worker, id, 'started', 'resumed', 'spent', 'checkpoints_lost')
  local is_whole = job
  for _, blob in ipairs(args.blobs) do
    is_whole = is_whole and (is_draft(blob) or is_in_checkpoint(blob))
  end
  if is_whole then
    replace_checkpoint_blobs(id, args.blobs)
    call('HSET', key, 'checkpoint', args.record,
         'checkpoint_spent', whole((job.spent or 0) + running_time(job)))
    -- A job that can never go on from its checkpoints must not crash workers for ever.
    if tonumber(job.checkpoints_lost or 0) < 3 then call('HDEL', key, 'crashes') end
  end
  commands.end_checkpoint(args)
  return is_whole and 1 or 0
end

-- The worker writes no more to these blobs. Those that were not recorded are garbage, even if
-- they were collected once already, while it was taken for dead.
function commands.end_checkpoint(args)
  local key, ended, others = worker_key(args.worker), {}, {}
  for _, blob in ipairs(args.blobs) do
    ended[blob] = true
    if not is_in_checkpoint(blob) then call('ZADD', 'tf:trash', 0, blob) end
  end
  for blob in words(call('HGET', key, 'drafts')) do
    if not ended[blob] then others[#others + 1] = blob end
  end
  if others[1] then call('HSET', key, 'drafts', table.concat(others, ' '))
  else call('HDEL', key, 'drafts') end
end

-- The job starts again from its beginning, and gets back the time that the checkpoint stood for.
function commands.forget_checkpoint(args)
  local key = job_key(args.id)
  local job = held_job(args.worker, args.id, 'spent', 'checkpoint_spent')
  if not (job and job.checkpoint_spent) then return end
  replace_checkpoint_blobs(args.id, {})
  call('HSET', key, 'spent', whole(math.max((job.spent or 0) - job.checkpoint_spent, 0)))
  call('HDEL', key, 'checkpoint', 'checkpoint_blobs', 'checkpoint_spent')
  call('HINCRBY', key, 'checkpoints_lost', 1)
end
