-- Records the id key's fingerprint, unless another is there. KEYS: id key. ARGV: fingerprint, ms.
local found = redis.call('GET', KEYS[1])
if found and found ~= ARGV[1] then return found end
-- Deleting first lets a full Redis accept the SET.
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return ARGV[1]
