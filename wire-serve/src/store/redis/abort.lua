-- Undoes a begin.lua call that got no reply, and disables any copy of it that is still in transit.
-- KEYS: lease, run, log, abort marker. ARGV: owner, marker ms.
allow_writes_when_full()
redis.call('SET', KEYS[4], 1, 'PX', ARGV[2])
if redis.call('HGET', KEYS[1], 'owner') == ARGV[1] then redis.call('DEL', KEYS[1]) end
if redis.call('HGET', KEYS[2], 'owner') == ARGV[1] then redis.call('DEL', KEYS[2]) end
