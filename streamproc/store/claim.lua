#!lua
-- Take over shards and partitions. From here on, no commit of their last owners is accepted.
-- The first line makes a full server refuse the script before it starts.
-- ARGV: the meta that the worker expects, its token, then what it claims.

local meta, owners, own_commits, best, counts, shards, partitions, outbox = unpack(KEYS)
if redis.call('GET', meta) ~= ARGV[1] then
  return false
end
local token = ARGV[2]
for at = 3, #ARGV do
  redis.call('HSET', owners, ARGV[at], token)
  redis.call('HDEL', best, ARGV[at])
end
redis.call('HSET', own_commits, token, 0)

local owning = {}
for _, owner in ipairs(redis.call('HVALS', owners)) do
  owning[owner] = true
end
for _, worker in ipairs(redis.call('HKEYS', own_commits)) do
  if not owning[worker] then
    redis.call('HDEL', own_commits, worker)
  end
end
redis.call('HINCRBY', counts, 'lists', 1)
local commits = redis.call('HINCRBY', counts, 'commits', 1)
return {commits, redis.call('HGETALL', shards), redis.call('HGETALL', partitions), redis.call('HGETALL', outbox)}
