-- Part 1 of 4 of the script: the keys, and whether this client may use them.
--
-- All data sits in a few big keys, so that Redis can't lose a part of it unnoticed, and so that
-- dropping it is one UNLINK. Fields and members start with a letter that says what they are.

local RECORDS = KEYS[1] -- hash: k+key -> id, a+key -> id+alias, b+id -> body, v+id -> vector,
--                               f+id -> filing, g+id -> group, n+id -> note, m+id -> its filing
local LINKS = KEYS[2] -- sorted by name: tag -> ids, space -> ids, id -> aliases and notes, kind -> notes
local EXPIRY = KEYS[3] -- every entry, by keep_until
local RECENCY = KEYS[4] -- every entry, by last use
local NOTE_EXPIRY = KEYS[5]
local LOG = KEYS[6] -- stream of vectors added and removed, by sequence
local STAMPS = KEYS[7] -- tags, by the sequence of their last invalidation
local PAUSED = KEYS[8]
local RESUMED = KEYS[9] -- targets, by the sequence of their last resume
local REJECTED = KEYS[10]
local META = KEYS[11]
local COUNTERS = KEYS[12] -- Not watched: losing it can't make an answer wrong.
local WITNESSES = KEYS[13] -- processes that use the cache, by their last call; 0 if yet to report
local LEASE = KEYS[14]

local LAST_OF_EPOCH, LAST_WATCHED = 7, 11
local ID_LENGTH = 16

-- Each call begins with these. `seen` is the highest sequence that the caller has been told.
local operation, format, seen, witness, token, replaced_token, via_sentinel = unpack(ARGV, 1, 7)
local HEADER = 7
format, seen = tonumber(format), tonumber(seen)

-- In microseconds.
local HOLD, WITNESS_RENEWAL, WITNESS_LIFE = 2e6, 3e6, 10e6

-- Each operation that loops stops when `work` passes this, and its caller goes on in another call.
local WORK_LIMIT = 2000
local work = 0

local function call(...)
  work = work + 1
  return redis.call(...)
end

-- Lua would print a 16-digit number as 1.8e+15. The fixed width also sorts ids by name.
local function digits(number)
  return string.format('%016.0f', number)
end

-- A full server stops a script only if its first write needs memory. This write needs none.
local function even_when_full()
  call('HDEL', META, '')
end

local meta, fields = {}, redis.pcall('HGETALL', META)
for i = 1, #fields, 2 do
  meta[fields[i]] = fields[i + 1]
end

local function set_meta(name, value)
  even_when_full()
  meta[name] = value
  call(value and 'HSET' or 'HDEL', META, name, value or name)
end

local stored_format = tonumber(meta.format)
if stored_format and stored_format > format then
  return redis.error_reply('ERR the cache there is of a newer format (' .. meta.format
    .. '). Upgrade semcache-integrations, or choose another ?prefix=')
elseif stored_format ~= format and call('EXISTS', META) == 1 then
  return redis.error_reply('ERR the key ' .. META
    .. ' is not that of a semcache store. Choose another ?prefix=')
elseif not stored_format and (operation == 'find' or operation == 'leave') then
  return redis.error_reply('ERR there is no semcache store. Check the database and the ?prefix=')
end

-- Empty where scripts may not call INFO. Asking first keeps the server's ACL log clean.
local function info(section)
  local is_known, is_allowed = pcall(redis.acl_check_cmd, 'INFO')
  local text = (is_allowed or not is_known) and redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end

local function info_field(text, name)
  return string.match(text, '\n' .. name .. ':(%w+)')
end

local function has_append_only_file()
  return info_field(info('persistence'), 'aof_enabled') == '1'
end

-- Read on each call, since a connection can outlive a failover.
local replication = info('replication')
local lineage = info_field(replication, 'master_replid')
local ON_REPLICA = 'REPLICA servers lag behind invalidations. Point the URL at the primary'
if info_field(replication, 'role') == 'slave' then
  return redis.error_reply(ON_REPLICA)
elseif not lineage and not redis.REDIS_VERSION_NUM then
  return redis.error_reply('ERR before Redis 7 the cache needs INFO to notice a restart.'
    .. ' Allow the user +info')
end

