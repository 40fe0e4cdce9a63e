-- KEYS: lease, run, log.
-- Returns {subject digest, owner, log bytes, live, ms until the log expires}.
local run = redis.call('HMGET', KEYS[2], 'subject', 'owner')
local live = run[2] and redis.call('HGET', KEYS[1], 'owner') == run[2]
local bytes = redis.pcall('MEMORY', 'USAGE', KEYS[3], 'SAMPLES', 0)
-- Some providers disable MEMORY; the estimate assumes one token per entry.
if type(bytes) ~= 'number' then bytes = redis.call('XLEN', KEYS[3]) * 128 end
return {run[1] or '', run[2] or '', bytes, live and 1 or 0, redis.call('PTTL', KEYS[3])}
