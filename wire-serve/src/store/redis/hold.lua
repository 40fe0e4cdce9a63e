-- For an owner that can no longer append: keeps its session locked while its turn stops, and
-- restores the run's record if Redis has lost it, so that the run id is still remembered.
-- KEYS: lease, run, log. ARGV: as begin.lua; a lease of 0 ms unlocks the session.
allow_writes_when_full()
local owner = redis.call('HGET', KEYS[2], 'owner')
if not owner or owner == ARGV[1] then
  redis.call('HSET', KEYS[2], 'owner', ARGV[1], unpack(ARGV, 4))
  redis.call('PEXPIRE', KEYS[2], ARGV[3])
end

-- Under another name, so that readers see a lost run and a delayed append is rejected.
local name, holder = 'lost:' .. ARGV[1], redis.call('HGET', KEYS[1], 'owner')
if holder and holder ~= ARGV[1] and holder ~= name then return end
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  local reader = string.match(field, '^reader:(.+)')
  if reader then wake(reader) end
end
redis.call('DEL', KEYS[1])
if ARGV[2] ~= '0' then
  redis.call('HSET', KEYS[1], 'owner', name, 'ending', 1)
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
