-- Precedes every script. An owner or a reader is named REPLICA:NUMBER.
local function wake(name)
  local replica, number = string.match(name, '^(%x+):(%d+)$')
  redis.call('PUBLISH', 'wire:wake:' .. replica, number)
end

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- A full Redis rejects a script only at its first write, and only if that write allocates. This
-- one changes nothing in the lease, and lets small writes that must not fail follow it.
local function allow_writes_when_full()
  redis.call('HDEL', KEYS[1], '')
end
