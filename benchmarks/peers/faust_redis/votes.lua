-- Applies a JSON array of [partition, event], and returns the records that it causes. A repeated event changes nothing.
local EARLY_VOTES, MIN_VOTES, HORIZON = 5, 8, 7 * 86400000
local records, clocks = {}, {}

-- A ballot is 4 * ts + (1 - value), so that the larger one wins.
local function value_of(ballot)
  return 1 - ballot % 4
end

local function each_vote(item, action)
  local ballots = redis.call('HGETALL', 'ballots:' .. item)
  for at = 1, #ballots, 2 do
    local value = value_of(tonumber(ballots[at + 1]))
    if value ~= 0 then
      local weights = redis.call('HGET', 'weights', ballots[at])
      local agreement, dissent, evidence = 0, 0, 0
      if weights then agreement, dissent, evidence = struct.unpack('ddI', weights) end
      action(ballots[at], value, agreement, dissent, evidence)
    end
  end
end

local function count(partition, event)
  local stored = redis.call('HGET', 'items', event.item)
  local item = stored and cmsgpack.unpack(stored)
  if not item then
    item = {deadline = event.ts + HORIZON, author = event.author, up = 0, down = 0, revision = 0}
    redis.call('HSET', 'items', event.item, cmsgpack.pack(item))
    redis.call('ZADD', 'deadlines:' .. partition, item.deadline, event.item)
  end
  if event.type ~= 'vote' or event.ts >= item.deadline or event.user == item.author then return end
  local ballot = 4 * event.ts + 1 - event.value
  local old = tonumber(redis.call('HGET', 'ballots:' .. event.item, event.user)) or 1
  if ballot <= old then return end
  redis.call('HSET', 'ballots:' .. event.item, event.user, ballot)
  item.up = item.up + math.max(event.value, 0) - math.max(value_of(old), 0)
  item.down = item.down + math.max(-event.value, 0) - math.max(-value_of(old), 0)
  if item.up + item.down >= EARLY_VOTES * 2 ^ item.revision then
    local score = 0
    each_vote(event.item, function(_, value, agreement, dissent, evidence)
      score = score + value * (agreement - dissent) / (4 + evidence)
    end)
    records[#records + 1] = cjson.encode({kind = 'prediction', item = event.item, ts = event.ts,
      revision = item.revision, up = item.up, down = item.down, score = score})
    item.revision = item.revision + 1
  end
  redis.call('HSET', 'items', event.item, cmsgpack.pack(item))
end

local function settle(id)
  local item = cmsgpack.unpack(redis.call('HGET', 'items', id))
  if item.revision > 0 then
    records[#records + 1] = cjson.encode({kind = 'outcome', item = id, ts = item.deadline, up = item.up, down = item.down})
  end
  if item.up + item.down >= MIN_VOTES then
    local popularity = (item.up == item.down and 0.01 or item.up - item.down) / (item.up + item.down + 1)
    each_vote(id, function(user, value, agreement, dissent, evidence)
      local piece = value * popularity
      redis.call('HSET', 'weights', user,
        struct.pack('ddI', agreement + math.max(piece, 0), dissent + math.max(-piece, 0), evidence + 1))
    end)
  end
  redis.call('DEL', 'ballots:' .. id)
  redis.call('HSET', 'items', id, cmsgpack.pack({deadline = 0}))
end

for _, message in ipairs(cjson.decode(ARGV[1])) do
  count(message[1], message[2])
  clocks[message[1]] = message[2].ts
end
for partition, now in pairs(clocks) do
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', 'deadlines:' .. partition, 0, now)) do settle(id) end
  redis.call('ZREMRANGEBYSCORE', 'deadlines:' .. partition, 0, now)
end
return records
