"""The steps that Redis takes atomically. Each touches keys of one slot, so it runs on a cluster too."""

# An id below a reader's cursor would hide its entry. So where the server's clock is behind the one that gave the
# earlier ids, as after a failover it can be, ids go on from that one.
APPEND = """#!lua
local stream, mark, batch, earliest = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
local id
if (redis.call('TIME')[1] + 2) * 1000 < tonumber(earliest) then
    id = redis.pcall('XADD', stream, earliest .. '-*', 'batch', batch)
end
if type(id) ~= 'string' then
    id = redis.call('XADD', stream, '*', 'batch', batch)
end
redis.call('SET', mark, id)
return id
"""

REPLACE = """#!lua
local document, existed, old, new = KEYS[1], ARGV[1] == '1', ARGV[2], ARGV[3]
if redis.call('GET', document) ~= (existed and old) then
    return 0
end
redis.call('SET', document, new)
return 1
"""

# A full server must grant a lease, since archiving takes one to empty it. The value is the holder and the deadline.
LEASE = """#!lua flags=allow-oom
local lease, asker, milliseconds = KEYS[1], ARGV[1], tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local holder, deadline = string.match(redis.call('GET', lease) or ' 0', '^(.*) (%d+)$')
if holder ~= asker and (not deadline or now < tonumber(deadline)) then
    return 0
elseif milliseconds == 0 then
    redis.call('UNLINK', lease)
else
    redis.call('SET', lease, string.format('%s %.0f', asker, now + milliseconds))
end
return 1
"""

# A write that changes nothing. Once a replica has it, it has all that came before.
BARRIER = """#!lua flags=allow-oom
redis.call('SET', KEYS[1], '')
return redis.call('UNLINK', KEYS[1])
"""

SWAP = """#!lua flags=allow-oom
local stream, copy, rebuilds = KEYS[1], KEYS[2], KEYS[3]
local past, seen, kept, rebuilds_before = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
if #redis.call('XRANGE', stream, past, '+', 'COUNT', 1) > 0 then
    return 'grown'
end
if redis.call('EXISTS', stream) == 0 or redis.call('XLEN', stream) ~= seen or redis.call('XLEN', copy) ~= kept
        or (redis.call('GET', rebuilds) or '') ~= rebuilds_before then
    return 'changed'
end
redis.call('INCR', rebuilds)
local info, last = redis.call('XINFO', 'STREAM', stream), redis.call('XREVRANGE', copy, '+', '-', 'COUNT', 1)[1]
for n = 1, #info, 2 do
    -- The copy must remember the stream's highest id, or that could come twice.
    if info[n] == 'last-generated-id' and not (last and last[1] == info[n + 1]) then
        redis.call('XDEL', copy, redis.call('XADD', copy, info[n + 1], 'batch', ''))
    end
end
redis.call('UNLINK', stream)
redis.call('RENAME', copy, stream)
return 'swapped'
"""
