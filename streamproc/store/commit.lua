-- One worker's commit: all of it, or nothing. It also fetches what other workers have committed.
-- ARGV: a JSON head; a log entry, lessons and records, any of which may be empty; voters' ids, as rows and their
-- text; erasures; then plain writes, each as a count of its arguments, a command, a key's number and the arguments.
-- A script cannot roll back, so every check comes before the first write.

local head = cjson.decode(ARGV[1])
local entry, lesson, records, namings, text, erasures = unpack(ARGV, 2, 7)

-- The turn differs if Redis has fallen back to an earlier state, or if this is a repeat.
if redis.call('HGET', turns, head.token) ~= head.turn then
  return false
end
for _, owner in ipairs(redis.call('HMGET', owners, unpack(head.owns))) do
  if owner ~= head.token then
    return false
  end
end

local function whole(number)
  return string.format('%.0f', number)
end

local entries = {}
for position = head.cursor + 1, tonumber(redis.call('HGET', counts, 'log') or 0) do
  entries[#entries + 1] = redis.call('HGET', log, whole(position))
end
local news = {}
if head.learns then
  for _, held in ipairs(redis.call('XRANGE', lessons, whole(head.learned + 1), '+')) do
    news[#news + 1] = held[2][2]
  end
  if head.learned + #news ~= tonumber(redis.call('HGET', counts, 'lessons') or 0) then
    return false
  end
end

redis.call('HINCRBY', turns, head.token, 1)
local commit = whole(redis.call('HINCRBY', counts, 'commits', 1))
if #entry > 0 then
  redis.call('HSET', log, whole(redis.call('HINCRBY', counts, 'log', 1)), entry)
end
if #lesson > 0 then
  redis.call('XADD', lessons, whole(redis.call('HINCRBY', counts, 'lessons', 1)), '', lesson)
end
if #records > 0 then
  redis.call('HSET', outbox, commit, records)
end

-- A user's id is erased by the first worker to reach their `forget`. Slower workers must not put it back.
local function is_forgotten(key, ts)
  local forgotten_at = redis.call('HGET', forgotten, key)
  return forgotten_at and ts <= tonumber(forgotten_at)
end
for at = 1, #erasures, 24 do
  local key, ts = struct.unpack('<c8i8', erasures, at)
  if not is_forgotten(key, ts) then
    redis.call('HSET', forgotten, key, whole(ts))
    redis.call('HDEL', names, key)
  end
end
local any_forgotten, pairs_, count = redis.call('EXISTS', forgotten) == 1, {}, 0
for at = 1, #namings, 24 do
  local key, ts, span = struct.unpack('<c8i8i8', namings, at)
  if not (any_forgotten and is_forgotten(key, ts)) then
    local size = span % 2097152
    local start = (span - size) / 2097152
    pairs_[count + 1], pairs_[count + 2], count = key, string.sub(text, start + 1, start + size), count + 2
  end
  if count == 4000 or (count > 0 and at + 24 > #namings) then
    redis.call('HSET', names, unpack(pairs_, 1, count))
    count = 0
  end
end

local at = 8
while at <= #ARGV do
  local last = at + 2 + tonumber(ARGV[at])
  local command, key = ARGV[at + 1], KEYS[tonumber(ARGV[at + 2])]
  if command == 'XADD' then -- a journal's entries are numbered by commit
    redis.call('XADD', key, commit .. '-*', '', ARGV[last])
  elseif command == 'RENAME' then
    redis.call('RENAME', draft, key)
  else
    redis.call(command, key, unpack(ARGV, at + 3, last))
  end
  at = last + 1
end

local function everything(key)
  local flat, found = redis.call('HGETALL', key), {}
  for field = 1, #flat, 2 do
    found[flat[field]] = flat[field + 1]
  end
  return found
end
local standing = {counts = everything(counts), log = redis.call('HKEYS', log)}
if head.has_peers then
  standing.shards, standing.partitions = everything(shards), everything(partitions)
end
return {cmsgpack.pack(standing), entries, news}
