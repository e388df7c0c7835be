-- Erase and store voters' ids, as part of a commit.
-- KEYS: names, forgotten. ARGV: erasures, namings, and the text that the namings' spans are in.
-- The first worker to reach a `forget` erases the id, and slower workers must not put it back.

local names, forgotten = unpack(KEYS)
local erasures, namings, text = unpack(ARGV)
local ROW_BYTES, SPAN_UNIT, MOST_ARGUMENTS = 24, 2 ^ 21, 4000

local function is_forgotten(key, ts)
  local forgotten_at = redis.call('HGET', forgotten, key)
  return forgotten_at and ts <= tonumber(forgotten_at)
end

for at = 1, #erasures, ROW_BYTES do
  local key, ts = struct.unpack('<c8i8', erasures, at)
  if not is_forgotten(key, ts) then
    redis.call('HSET', forgotten, key, string.format('%.0f', ts))
    redis.call('HDEL', names, key)
  end
end

local any_forgotten, fields, count = redis.call('EXISTS', forgotten) == 1, {}, 0
local read, cut = struct.unpack, string.sub
for at = 1, #namings, ROW_BYTES do
  local key, ts, span = read('<c8i8i8', namings, at)
  if not (any_forgotten and is_forgotten(key, ts)) then
    local size = span % SPAN_UNIT
    local start = (span - size) / SPAN_UNIT
    fields[count + 1], fields[count + 2], count = key, cut(text, start + 1, start + size), count + 2
  end
  if count == MOST_ARGUMENTS or (count > 0 and at + ROW_BYTES > #namings) then
    redis.call('HSET', names, unpack(fields, 1, count))
    count = 0
  end
end
