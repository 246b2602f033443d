-- Part 4 of 4: what a client can ask for. Named arguments come first; `rest` gives any list after them.

local op = {}

local function rest(named)
  local list = {}
  for i = HEADER + 1 + named, #ARGV do
    list[#list + 1] = ARGV[i]
  end
  return list
end

function op.open() end
op.find, op.leave = op.open, op.open

function op.read(key, now)
  local reply = {epoch, sequence, call('SMEMBERS', PAUSED)}
  local id, alias = call('HGET', RECORDS, 'k' .. key), nil
  if not (id and is_live(id, now)) then
    id, alias = alias_target(key)
    if not (id and is_live(id, now)) then
      return reply
    end
  end
  reply[4] = {id, unpack(call('HMGET', RECORDS, 'b' .. id, 'g' .. id))}
  reply[5] = alias
  return reply
end

function op.entries(now)
  local found = {}
  for _, id in ipairs(rest(1)) do
    if is_live(id, now) then
      found[#found + 1] = {id, unpack(call('HMGET', RECORDS, 'b' .. id, 'g' .. id, 'v' .. id))}
    end
  end
  return found
end

function op.put(ticket_epoch, ticket, key, body, space, vector, keep_until, guards, guarded_from)
  local tags = rest(9)
  if ticket_epoch ~= epoch or is_stamped_after(tags, tonumber(ticket))
    or guards ~= '[]' and is_stamped_after(cjson.decode(guards), tonumber(guarded_from)) then
    return false
  end
  local use = call('HINCRBY', META, 'uses', 1) -- A full server stops the script here.
  local replaced = call('HGET', RECORDS, 'k' .. key)
  if replaced then
    drop_entry(replaced)
  end
  drop_alias(key)
  local id = advance()
  call('HSET', RECORDS, 'k' .. key, id, 'b' .. id, body, 'f' .. id, cmsgpack.pack({key, space, tags}))
  call('ZADD', EXPIRY, keep_until, id)
  call('ZADD', RECENCY, digits(use), id)
  for _, tag in ipairs(tags) do
    link('t' .. tag, id)
  end
  if space ~= '' then
    call('HSET', RECORDS, 'v' .. id, vector)
    link('s' .. space, id)
    log(id, id, space)
  end
  return sequence
end

function op.retag(id, body, limit)
  local packed, added = call('HGET', RECORDS, 'f' .. id), rest(3)
  if not packed then
    return false
  elseif is_stamped_after(added, tonumber(id)) then
    drop_entry(id)
    return false
  end
  local filing = cmsgpack.unpack(packed)
  local tags = filing[3]
  for _, tag in ipairs(added) do
    if not is_linked('t' .. tag, id) then
      tags[#tags + 1] = tag
    end
  end
  if #tags <= tonumber(limit) then
    call('HSET', RECORDS, 'b' .. id, body, 'f' .. id, cmsgpack.pack(filing)) -- A full server stops here.
    for _, tag in ipairs(added) do
      link('t' .. tag, id)
    end
  end
  return true
end

function op.alias(key, id, alias, limit)
  local earlier = alias_target(key)
  if exists(id) and (earlier == id or length('a' .. id) < tonumber(limit)) then
    link('a' .. id, key) -- A full server stops the script here.
    if earlier and earlier ~= id then
      unlink('a' .. earlier, key)
    end
    call('HSET', RECORDS, 'a' .. key, id .. alias)
  end
end

function op.touch()
  even_when_full()
  for _, id in ipairs(rest(0)) do
    call('ZADD', RECENCY, 'XX', digits(call('HINCRBY', META, 'uses', 1)), id)
  end
end

local function drain_expired(expiry, drop, limit, now)
  return drain(function()
    return call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', 0, 1)[1]
  end, drop, tonumber(limit))
end

function op.expire(limit, now)
  return drain_expired(EXPIRY, drop_entry, limit, now)
end

function op.expire_notes(limit, now)
  return drain_expired(NOTE_EXPIRY, drop_note, limit, now)
end

function op.evict(limit, max_entries)
  return drain(function()
    return call('ZCARD', RECENCY) > tonumber(max_entries) and call('ZRANGE', RECENCY, 0, 0)[1]
  end, drop_entry, tonumber(limit))
end

-- Removes entries older than the stamp. Newer ones were made after it, and would never run out.
-- Returns the count, the stamp, and if unfinished the tag and the id to go on from.
function op.invalidate(together, at, from_tag, after)
  even_when_full()
  local tags, count = rest(4), 0
  if at == '' then
    at = stamp(tags)
  end
  local first, last, required = tonumber(from_tag) or 1, #tags, {}
  if together == '1' then
    if from_tag == '' then
      for i, tag in ipairs(tags) do
        first = length('t' .. tag) < length('t' .. tags[first]) and i or first
      end
    end
    last, required = first, tags
  end
  work = 0 -- However many tags were stamped, each call gets somewhere.
  for i = first, last do
    local id = items('t' .. tags[i], after, 1)[1]
    while id and tonumber(id) < tonumber(at) do
      local has_all = true
      for _, tag in ipairs(required) do
        has_all = has_all and is_linked('t' .. tag, id)
      end
      count = count + (has_all and drop_entry(id) or 0)
      if work > WORK_LIMIT then
        return {count, at, i, id}
      end
      id = items('t' .. tags[i], id, 1)[1]
    end
    after = ''
  end
  return {count, at}
end

function op.stamp()
  even_when_full()
  return tonumber(stamp(rest(0)))
end

op.remove = drop_entry

function op.clear()
  return start_epoch('clear')
end

function op.vectors(space, after, limit)
  local ids, vectors = items('s' .. space, after, limit), {}
  for i, id in ipairs(ids) do
    vectors[i] = call('HGET', RECORDS, 'v' .. id)
  end
  return {table.concat(ids, ' '), table.concat(vectors)}
end

function op.changes(since_epoch, since, limit)
  since = tonumber(since)
  if since_epoch ~= epoch or since < tonumber(call('HGET', META, 'log_since')) then
    return false
  end
  local rows, changes, reached = call('XRANGE', LOG, digits(since + 1), '+', 'COUNT', limit), {}, 0
  for _, row in ipairs(rows) do
    reached = tonumber(string.match(row[1], '%d+'))
    local id, space = string.sub(row[2][2], 1, ID_LENGTH), string.sub(row[2][2], ID_LENGTH + 1)
    -- An entry's id is the sequence at which it was added.
    local is_addition = tonumber(id) == reached
    local vector = is_addition and call('HGET', RECORDS, 'v' .. id)
    if vector or not is_addition then
      changes[#changes + 1] = {id, space, vector}
    end
  end
  local has_more = #rows == tonumber(limit)
  return {has_more and reached or sequence, has_more, changes}
end

function op.lease(owner, milliseconds)
  local holder = call('GET', LEASE)
  if holder and holder ~= owner then
    return false
  end
  even_when_full()
  call('SET', LEASE, owner, 'PX', milliseconds)
  return true
end

function op.release(owner)
  if call('GET', LEASE) == owner then
    call('DEL', LEASE)
  end
end

function op.pause(target)
  even_when_full()
  if call('SADD', PAUSED, target) == 1 then
    advance()
  end
end

function op.resume(target)
  call('SREM', PAUSED, target)
  call('ZADD', RESUMED, advance(), target)
  call('ZREMRANGEBYRANK', RESUMED, 0, -STAMP_LIMIT - 1)
end

-- Puts back pauses that a client saw at `seen_at`, unless they were resumed since.
function op.restore_pauses(seen_at)
  for _, target in ipairs(rest(1)) do
    if (tonumber(call('ZSCORE', RESUMED, target)) or 0) <= tonumber(seen_at) then
      op.pause(target)
    end
  end
end

function op.reject(pair, key, id)
  even_when_full()
  advance()
  if alias_target(key) == id then
    drop_alias(key)
  end
  return call('SADD', REJECTED, pair)
end

function op.rejected()
  local flags = {}
  for i, pair in ipairs(rest(0)) do
    flags[i] = call('SISMEMBER', REJECTED, pair)
  end
  return flags
end

function op.regroup(id, group)
  if exists(id) then
    call('HSET', RECORDS, 'g' .. id, group)
  end
end

function op.add_notes()
  for i = HEADER + 1, #ARGV, 4 do
    local kind, entry_id, expires_at, note = unpack(ARGV, i, i + 3)
    local stands_alone = tonumber(entry_id) == 0
    if stands_alone or exists(entry_id) then
      local id = digits(call('HINCRBY', META, 'note', 1))
      call('HSET', RECORDS, 'n' .. id, note, 'm' .. id, entry_id .. kind)
      link('k' .. kind, id)
      if not stands_alone then
        link('n' .. entry_id, id)
      end
      if expires_at ~= 'inf' then
        call('ZADD', NOTE_EXPIRY, expires_at, id)
      end
    end
  end
end

function op.trim_notes(limit, kind, keep)
  return drain(function()
    return length('k' .. kind) > tonumber(keep) and items('k' .. kind, nil, 1)[1]
  end, drop_note, tonumber(limit))
end

function op.notes(kind, after, limit)
  local found, bytes = {}, 0
  for i, id in ipairs(items('k' .. kind, after, limit)) do
    found[i] = {id, call('HGET', RECORDS, 'n' .. id)}
    bytes = bytes + #found[i][2]
    if bytes > 1e6 then
      break
    end
  end
  return found
end

function op.add_counts()
  even_when_full()
  for i = HEADER + 1, #ARGV, 2 do
    call('HINCRBYFLOAT', COUNTERS, ARGV[i], ARGV[i + 1])
  end
end

function op.totals(now)
  return {call('ZCOUNT', EXPIRY, '(' .. now, 'inf'), call('HGETALL', COUNTERS)}
end

local NAMED_ARGUMENTS = 9
return finish('done', op[operation](unpack(ARGV, HEADER + 1, HEADER + NAMED_ARGUMENTS)))
