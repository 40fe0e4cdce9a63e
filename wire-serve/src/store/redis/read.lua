-- A reader's one call: says that it is present and how far it has read, and fetches what follows.
-- KEYS: lease, run, log.
-- ARGV: reader, position, presence ms (0 to leave), bytes to fetch, whether to wake the owner.
-- Returns nil for an unknown run; else {version, owner, protocol, window, live, final position or
-- 0, newest position or nil, ms until the lease expires or nil, batches}. A batch is
-- {first, last, frames}.
local run = redis.call('HMGET', KEYS[2], 'version', 'owner', 'protocol', 'window', 'final')
if not run[1] then return nil end

local live = redis.call('HGET', KEYS[1], 'owner') == run[2]
if live then
  local field, changed = 'reader:' .. ARGV[1]
  if ARGV[3] == '0' then
    changed = redis.call('HDEL', KEYS[1], field)
  else
    local presence = string.format('%.0f %s', now() + ARGV[3], ARGV[2])
    changed = redis.pcall('HSET', KEYS[1], field, presence)
    if type(changed) == 'table' then
      allow_writes_when_full()
      changed = redis.call('HSET', KEYS[1], field, presence)
    end
  end
  if changed == 1 or ARGV[5] == '1' then wake(run[2]) end
end

-- An entry's id is LAST-0.
local function position(entry) return string.sub(entry[1], 1, -3) end

-- Neighbours are joined, as a reply costs by its count of values. A gap begins another batch.
local batches, batch, room, after = {}, nil, tonumber(ARGV[4]), ARGV[2]
local expected, size
while room > 0 do
  local entries = redis.call('XRANGE', KEYS[3], '(' .. after .. '-0', '+', 'COUNT', 16)
  for i = 1, #entries do
    if room <= 0 then break end
    local fields = entries[i][2]
    local frames = fields[4]
    if tonumber(fields[2]) ~= expected or size + #frames > 65536 then
      batch, size = {fields[2], 0, {}}, 0
      batches[#batches + 1] = batch
    end
    after = position(entries[i])
    batch[2], batch[3][#batch[3] + 1] = after, frames
    expected, size, room = after + 1, size + #frames, room - #frames
  end
  if #entries < 16 then break end
end
for _, joined in ipairs(batches) do
  joined[3] = joined[3][2] and table.concat(joined[3]) or joined[3][1]
end

-- A reader that joins with nothing to read may have asked for a position that does not exist.
local newest = false
if ARGV[5] == '1' and not batches[1] then
  local entry = redis.call('XREVRANGE', KEYS[3], '+', '-', 'COUNT', 1)[1]
  newest = entry and position(entry) or redis.call('HGET', KEYS[2], 'evicted') or 0
end
local lease_ttl = live and not batches[1] and math.max(redis.call('PTTL', KEYS[1]), 100)
return {run[1], run[2], run[3], run[4], live and 1 or 0, run[5] or 0, newest, lease_ttl, batches}
