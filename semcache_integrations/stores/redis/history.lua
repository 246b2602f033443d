-- Part 1 of 3 of the script: the keys, and the check that they still tell one unbroken history.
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
local LEASE = KEYS[13]

local LAST_OF_EPOCH, LAST_WATCHED = 7, 11
local ID_LENGTH = 16

local operation, format, seen = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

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

local meta = redis.pcall('HMGET', META, 'format', 'epoch', 'sequence', 'lineage', 'keys', 'note')
local stored_format = tonumber(meta[1])
if stored_format and stored_format > format then
  return redis.error_reply('ERR the cache there is of a newer format (' .. meta[1]
    .. '). Upgrade semcache-integrations, or choose another ?prefix=')
elseif stored_format ~= format and call('EXISTS', META) == 1 then
  return redis.error_reply('ERR the key ' .. META
    .. ' is not that of a semcache store. Choose another ?prefix=')
elseif not stored_format and operation == 'find' then
  return redis.error_reply('ERR there is no semcache store. Check the database and the ?prefix=')
end
local epoch, sequence = meta[2], tonumber(meta[3]) or 0

-- The replication id is new after every restart and promotion, either of which may have lost an
-- invalidation. It is read on each call, since a connection can outlive a failover.
local replication = redis.pcall('INFO', 'replication')
local lineage = type(replication) == 'string' and string.match(replication, 'master_replid:(%x+)')
if not lineage then
  return redis.error_reply('ERR INFO replication gave no master_replid, which the cache needs to'
    .. ' notice a restart. Allow the user +info')
elseif not string.find(replication, 'role:master', 1, true) then
  return redis.error_reply('REPLICA servers lag behind invalidations. Point the URL at the primary')
end

local function start_epoch()
  call('UNLINK', unpack(KEYS, 1, LAST_OF_EPOCH))
  -- Nothing is handed out faster than once a microsecond, so the clock is above every earlier id.
  local time = call('TIME')
  sequence = math.max(time[1] * 1e6 + time[2], sequence + 1, seen + 1)
  epoch = string.sub(redis.sha1hex(lineage .. digits(sequence)), 1, 16)
  local start = digits(sequence)
  call('HSET', META, 'format', ARGV[2], 'epoch', epoch, 'sequence', start, 'lineage', lineage,
    'stamps_since', start, 'log_since', start,
    'note', digits(math.max(sequence, tonumber(meta[6]) or 0)))
end

local function advance()
  sequence = sequence + 1
  call('HSET', META, 'sequence', digits(sequence))
  return digits(sequence)
end

-- TOUCH counts like EXISTS, and keeps the rarely used keys from looking cold to an LRU policy.
local function count_keys()
  return call('TOUCH', unpack(KEYS, 1, LAST_WATCHED))
end

local key_count = tonumber(meta[5])
if lineage ~= meta[4] or count_keys() ~= key_count or sequence < seen then
  start_epoch()
end

