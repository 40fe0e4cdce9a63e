-- Asks a run's owner to stop. KEYS: lease, run, log. Returns whether the run is known.
local owner = redis.call('HGET', KEYS[2], 'owner')
if not owner then return 0 end
if redis.call('HGET', KEYS[1], 'owner') == owner then
  allow_writes_when_full()
  redis.call('HSET', KEYS[1], 'cancelled', 1, 'ending', 1)
  wake(owner)
end
return 1
