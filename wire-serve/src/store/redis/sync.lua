-- The owner's one call: appends under the lease, and learns of cancels and readers.
-- KEYS: lease, run, log.
-- ARGV: owner, phase (live, ending, closed), lease ms (0 not to renew), run ms,
--   first position to keep (0 not to trim), final position (0 if not yet), then for each batch
--   its first position, its last position and its frames.
-- Returns nil if the lease is lost; else {cancelled, wanted, the fastest reader's position or -1}.
local fields, lease, readers = redis.call('HGETALL', KEYS[1]), {}, {}
for i = 1, #fields, 2 do
  lease[fields[i]] = fields[i + 1]
  readers[#readers + 1] = string.match(fields[i], '^reader:(.+)')
end
if lease.owner ~= ARGV[1] then return nil end

for i = 7, #ARGV, 3 do
  local id, first, frames = ARGV[i + 1] .. '-0', ARGV[i], ARGV[i + 2]
  local added = redis.pcall('XADD', KEYS[3], 'NOMKSTREAM', id, 'first', first, 'frames', frames)
  if not added then
    -- The first batch, or Redis has lost the log. Readers detect the gap from `first`.
    redis.call('XADD', KEYS[3], id, 'first', first, 'frames', frames)
    redis.call('PEXPIRE', KEYS[3], ARGV[4])
  elseif type(added) == 'table' and not string.find(added.err, 'equal or smaller', 1, true) then
    -- An id that is not new was stored by an attempt whose reply was lost.
    return added
  end
end
if ARGV[5] ~= '0' then redis.call('XTRIM', KEYS[3], 'MINID', ARGV[5]) end
if ARGV[3] ~= '0' then
  if redis.call('PEXPIRE', KEYS[2], ARGV[4]) == 0 then return nil end
  redis.call('PEXPIRE', KEYS[3], ARGV[4])
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end
if ARGV[6] ~= '0' then redis.call('HSET', KEYS[2], 'final', ARGV[6]) end

local fastest, time = -1, readers[1] and now()
for _, name in ipairs(readers) do
  local deadline, position = string.match(lease['reader:' .. name], '(%d+) (%d+)')
  if tonumber(deadline) < time then
    redis.call('HDEL', KEYS[1], 'reader:' .. name)
  else
    fastest = math.max(fastest, tonumber(position))
    if ARGV[7] or ARGV[2] == 'closed' then wake(name) end
  end
end

if ARGV[2] == 'closed' then
  redis.call('DEL', KEYS[1])
elseif ARGV[2] == 'ending' then
  allow_writes_when_full()
  redis.call('HSET', KEYS[1], 'ending', 1)
elseif lease.wanted then
  redis.call('HDEL', KEYS[1], 'wanted')
end
return {lease.cancelled and 1 or 0, lease.wanted and 1 or 0, fastest}
