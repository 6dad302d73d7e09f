-- wrk script: sends the requests in the file named by its argument in order, over and over.
local requests, sent = {}, 0

local began

-- wrk calls this just before it starts the thread, in the state that `done` runs in.
function setup()
  began = os.clock()
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for head in file:read("*a"):gmatch(".-\r\n\r\n") do
    requests[#requests + 1] = head
  end
  file:close()
  -- wrk asks for one request before the run, only to inspect it.
  sent = -1
end

function request()
  local head = requests[sent % #requests + 1]
  sent = sent + 1
  return head
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"replies":%d,"bytes":%.0f,"microseconds":%d,"p50":%d,"p99":%d,"refused":%d,"broken":%d,"wrk_us":%.0f}',
    summary.requests, summary.bytes, summary.duration, latency:percentile(50), latency:percentile(99),
    errors.status, errors.connect + errors.read + errors.write + errors.timeout, (os.clock() - began) * 1e6))
end
