-- Opens a run and takes its session's lease.
-- KEYS: lease, run, log, abort marker.
-- ARGV: owner, lease ms, run ms, then the other fields and values of the run's record.
if redis.call('EXISTS', KEYS[4]) == 1 then return 'aborted' end

-- A record of this owner was written by an attempt whose reply was lost. If its run has ended,
-- this call is a delayed copy.
local owner, final = unpack(redis.call('HMGET', KEYS[2], 'owner', 'final'))
if owner and (owner ~= ARGV[1] or final) then return 'duplicate' end

local holder = redis.call('HMGET', KEYS[1], 'owner', 'ending')
if holder[1] and holder[1] ~= ARGV[1] then
  if holder[2] then return 'ending' end
  -- Only the owner knows of the reader that began the turn, so it decides whether to give way.
  redis.call('HSET', KEYS[1], 'wanted', 1)
  wake(holder[1])
  return 'busy'
end

-- The first write allocates, so a full Redis rejects the script here.
redis.call('HSET', KEYS[1], 'owner', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
if not owner then redis.call('UNLINK', KEYS[3]) end
redis.call('HSET', KEYS[2], 'owner', ARGV[1], unpack(ARGV, 4))
redis.call('PEXPIRE', KEYS[2], ARGV[3])
return 'begun'
