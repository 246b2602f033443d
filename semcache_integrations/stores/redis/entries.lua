-- Part 3 of 4: entries, with the links, aliases, notes and log that must stay in step with them.

local LOG_LIMIT = 50000
local STAMP_LIMIT = 10000

-- A link is a list's name and one of its items. The NUL keeps the list "a" apart from "ab".
local function link(list, item)
  call('ZADD', LINKS, 0, list .. '\0' .. item)
end

local function unlink(list, item)
  call('ZREM', LINKS, list .. '\0' .. item)
end

local function is_linked(list, item)
  return call('ZSCORE', LINKS, list .. '\0' .. item)
end

local function length(list)
  return call('ZLEXCOUNT', LINKS, '[' .. list .. '\0', '(' .. list .. '\1')
end

local function items(list, after, limit)
  local from = after and '(' .. list .. '\0' .. after or '[' .. list .. '\0'
  local found = call('ZRANGEBYLEX', LINKS, from, '(' .. list .. '\1', 'LIMIT', 0, limit or -1)
  for i, member in ipairs(found) do
    found[i] = string.sub(member, #list + 2)
  end
  return found
end

local function exists(id)
  return call('HEXISTS', RECORDS, 'f' .. id) == 1
end

local function is_live(id, now)
  local keep_until = call('ZSCORE', EXPIRY, id)
  return keep_until and (keep_until == 'inf' or tonumber(keep_until) > tonumber(now))
end

local function log(at, id, space)
  call('XADD', LOG, at .. '-0', 'change', id .. space)
  if call('XLEN', LOG) > LOG_LIMIT then
    local oldest = call('XRANGE', LOG, '-', '+', 'COUNT', 1)[1][1]
    call('HSET', META, 'log_since', string.match(oldest, '%d+'))
    call('XTRIM', LOG, 'MAXLEN', LOG_LIMIT)
  end
end

local function stamp(tags)
  local at = advance()
  for _, tag in ipairs(tags) do
    call('ZADD', STAMPS, at, tag)
  end
  local excess = call('ZCARD', STAMPS) - STAMP_LIMIT
  if excess > 0 then
    local dropped = call('ZPOPMIN', STAMPS, excess)
    call('HSET', META, 'stamps_since', digits(dropped[#dropped]))
  end
  return at
end

local function is_stamped_after(tags, ticket)
  if ticket < tonumber(call('HGET', META, 'stamps_since')) then
    return true -- The stamp that would tell has been dropped.
  end
  for _, tag in ipairs(tags) do
    if (tonumber(call('ZSCORE', STAMPS, tag)) or 0) > ticket then
      return true
    end
  end
  return false
end

local function alias_target(key)
  local alias = call('HGET', RECORDS, 'a' .. key)
  if alias then
    return string.sub(alias, 1, ID_LENGTH), string.sub(alias, ID_LENGTH + 1)
  end
end

local function drop_alias(key)
  local id = alias_target(key)
  if id then
    call('HDEL', RECORDS, 'a' .. key)
    unlink('a' .. id, key)
  end
end

local function drop_note(id)
  local filing = call('HGET', RECORDS, 'm' .. id)
  call('HDEL', RECORDS, 'm' .. id, 'n' .. id)
  call('ZREM', NOTE_EXPIRY, id)
  unlink('n' .. string.sub(filing, 1, ID_LENGTH), id)
  unlink('k' .. string.sub(filing, ID_LENGTH + 1), id)
end

local function drop_entry(id)
  local packed = call('HGET', RECORDS, 'f' .. id)
  if not packed then
    return 0
  end
  local key, space, tags = unpack(cmsgpack.unpack(packed))
  call('HDEL', RECORDS, 'k' .. key, 'f' .. id, 'b' .. id, 'v' .. id, 'g' .. id)
  call('ZREM', EXPIRY, id)
  call('ZREM', RECENCY, id)
  for _, tag in ipairs(tags) do
    unlink('t' .. tag, id)
  end
  for _, alias in ipairs(items('a' .. id)) do
    drop_alias(alias)
  end
  for _, note in ipairs(items('n' .. id)) do
    drop_note(note)
  end
  local at = advance()
  if space ~= '' then
    unlink('s' .. space, id)
    log(at, id, space)
  end
  return 1
end

-- Drop what `first` names until it names nothing. Returns how many went, and 1 if there may be more.
local function drain(first, drop, limit)
  local count = 0
  while count < limit do
    if work > WORK_LIMIT then
      return {count, 1}
    end
    local id = first()
    if not id then
      break
    end
    drop(id)
    count = count + 1
  end
  return {count, 0}
end

