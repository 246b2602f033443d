-- Part 2 of 4: the check that the keys still tell one unbroken history.
--
-- Data that lacks its last changes may hold an answer that was invalidated, and nothing in the data
-- shows that. So answers are kept only on the server process that last held them, or after a
-- restart from an append-only file, once each process that used the cache has reported what it saw.
--
-- INFO tells which process this is. So does the token, where INFO is forbidden: clients load this
-- script with the token in its text, and Redis keeps scripts over neither restart nor failover.

local stored_token = meta.token or '-'
if token == '' or stored_format and token ~= stored_token and replaced_token ~= stored_token then
  return {'unproven', stored_token}
end

local epoch, sequence = meta.epoch, tonumber(meta.sequence) or 0
local time = call('TIME')
local server_time = time[1] * 1e6 + time[2]
local has_dropped = false

local function advance()
  sequence = sequence + 1
  call('HSET', META, 'sequence', digits(sequence))
  return digits(sequence)
end

-- Nothing is handed out faster than once a microsecond, so the clock is above every earlier id.
local function skip_ids()
  sequence = math.max(server_time, sequence + 1, seen + 1)
  set_meta('sequence', digits(sequence))
  set_meta('note', digits(math.max(sequence, tonumber(meta.note) or 0)))
end

local function start_epoch(cause)
  local count = math.max(call('ZCARD', EXPIRY), call('ZCARD', RECENCY))
  call('UNLINK', unpack(KEYS, 1, LAST_OF_EPOCH))
  call('ZREMRANGEBYSCORE', WITNESSES, 0, 0)
  skip_ids()
  epoch = string.sub(redis.sha1hex(token .. digits(sequence)), 1, 16)
  set_meta('format', ARGV[2])
  set_meta('epoch', epoch)
  set_meta('cause', cause)
  set_meta('dropped', tostring(count))
  for _, name in ipairs({'began', 'stamps_since', 'log_since'}) do
    set_meta(name, digits(sequence))
  end
  set_meta('recovered_at', nil)
  return count
end

local function count_loss(cause, count)
  set_meta('cause', cause)
  call('HINCRBYFLOAT', COUNTERS, 'error:redis_data_lost', 1)
  if count > 0 then
    call('HINCRBYFLOAT', COUNTERS, 'evicted:' .. cause, count)
  end
  has_dropped = true
end

local function drop_answers(cause)
  count_loss(cause, start_epoch(cause))
end

-- TOUCH counts like EXISTS, and keeps the rarely used keys from looking cold to an LRU policy.
local function count_keys()
  return call('TOUCH', unpack(KEYS, 1, LAST_WATCHED))
end

local function process()
  return info_field(info('server'), 'run_id')
end

-- What has happened to the server since the last call, if anything.
local function server_change()
  if not (lineage and meta.lineage) then
    return token ~= stored_token and 'redis_replaced'
  elseif lineage == meta.lineage then
    return false
  end
  local is_same_process = meta.process and meta.process == process()
  -- A backup and a first replica change the replication id too, but leave no former one.
  if not string.find(info_field(replication, 'master_replid2') or '', '[^0]') then
    return not is_same_process and 'redis_restarted'
  end
  return 'redis_replaced'
end

local function hold(reason)
  set_meta('hold', reason)
  set_meta('held_at', digits(server_time))
end

local function has_lost_changes()
  local recovered_at = tonumber(meta.recovered_at)
  return sequence < seen or recovered_at and recovered_at < seen and seen < tonumber(meta.resumed_at)
end

local change = stored_format and server_change()
local is_recovery = change == 'redis_restarted' and meta.process and has_append_only_file()
if not stored_format then
  start_epoch('new')
elseif change and not is_recovery then
  drop_answers(change)
elseif is_recovery and call('ZCOUNT', WITNESSES, 0, 0) > 0 then
  drop_answers('redis_unconfirmed') -- Not even the restart before this one was confirmed.
elseif count_keys() ~= tonumber(meta.keys) then
  drop_answers('redis_key_lost')
elseif has_lost_changes() then
  drop_answers('redis_rewound')
elseif is_recovery then
  -- The ids skipped here may have been handed out before. Whoever saw one knows of a loss.
  set_meta('recovered_at', digits(sequence))
  skip_ids()
  set_meta('resumed_at', digits(sequence))
  call('ZUNIONSTORE', WITNESSES, 1, WITNESSES, 'WEIGHTS', 0)
  hold('roll_call')
end
if change and via_sentinel == '1' then
  -- A former primary takes calls until Sentinel demotes it. Its clients leave it meanwhile.
  hold('handover')
end
if meta.cause == 'new' and (tonumber(meta.dropped) > 0 or 0 < seen and seen < tonumber(meta.began)) then
  count_loss('redis_emptied', tonumber(meta.dropped))
end
if token ~= stored_token or lineage and lineage ~= meta.lineage then
  set_meta('token', token)
  set_meta('lineage', lineage)
  set_meta('process', process())
end

local is_held = false
if meta.hold then
  even_when_full()
  call('ZADD', WITNESSES, 'XX', digits(server_time), witness)
  local is_anyone_silent = call('ZCOUNT', WITNESSES, 0, 0) > 0
  is_held = math.abs(server_time - tonumber(meta.held_at)) < HOLD
    and (is_anyone_silent or meta.hold == 'handover')
  if not is_held then
    set_meta('hold', nil)
    if is_anyone_silent then
      drop_answers('redis_unconfirmed')
    end
  end
end

-- Lists the caller as a witness. Returns whether it is new, and a crash could still lose that.
local function enlist()
  local last_call = tonumber(call('ZSCORE', WITNESSES, witness))
  if operation == 'leave' then
    redis.pcall('ZREM', WITNESSES, witness)
  elseif not last_call or math.abs(server_time - last_call) > WITNESS_RENEWAL then
    -- By pcall, so that a server that takes no writes can still be read.
    redis.pcall('ZREMRANGEBYSCORE', WITNESSES, 1, digits(server_time - WITNESS_LIFE))
    redis.pcall('ZADD', WITNESSES, digits(server_time), witness)
    return not last_call and has_append_only_file()
  end
  return false
end

-- Ends each call that passed the checks above.
local function finish(status, reply)
  local probe = not lineage and redis.pcall('HDEL', META, '')
  if type(probe) == 'table' and string.find(probe.err, 'READONLY') then
    return redis.error_reply(ON_REPLICA)
  end
  -- Redis deletes a key when it empties, so the next call is told how many to expect.
  local key_count = count_keys()
  if key_count ~= tonumber(meta.keys) then
    set_meta('keys', key_count)
  end
  local is_news = has_dropped or 0 < seen and seen < (tonumber(meta.began) or 0)
  local loss = is_news and meta.cause ~= 'clear' and {epoch, meta.cause, meta.dropped}
  return {status, sequence, enlist(), loss or false, reply or false}
end

if is_held or replaced_token ~= '' then
  return finish('wait')
end

