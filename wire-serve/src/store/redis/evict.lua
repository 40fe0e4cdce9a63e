-- Frees a run's events and keeps its record. A live run keeps its newest batch, and the batches
-- that its fastest reader has yet to read. KEYS: lease, run, log. ARGV: owner.
local owner = redis.call('HGET', KEYS[2], 'owner')
local newest = redis.call('XREVRANGE', KEYS[3], '+', '-', 'COUNT', 1)[1]
if not newest or (owner and owner ~= ARGV[1]) then return end
newest = string.sub(newest[1], 1, -3)

if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then
  -- Not UNLINK: the memory must be free before the next call.
  redis.call('DEL', KEYS[3])
  if owner then redis.call('HSET', KEYS[2], 'evicted', newest) end
  return
end

local fastest
for _, value in ipairs(redis.call('HVALS', KEYS[1])) do
  local position = tonumber(string.match(value, '^%d+ (%d+)$') or '')
  if position then fastest = math.max(fastest or 0, position) end
end
redis.call('XTRIM', KEYS[3], 'MINID', string.format('%.0f', math.min(fastest or newest, newest)))
