# Requests to the service: the API key, retries, and refusals as exceptions.

const HEADER_LENGTH = "inference-header-content-length"

"""
A refused request or a failed job. `code` is the service's, such as `"shape_mismatch"`. `field` and
`step` say where the fault is, or are `nothing`.
"""
struct TeleflopError <: Exception
    code::String
    detail::String
    field::Union{String,Nothing}
    step::Union{String,Nothing}
end

TeleflopError(code::String, detail::String) = TeleflopError(code, detail, nothing, nothing)

function TeleflopError(problem::Object)
    field, step = get(problem, "field", nothing), get(problem, "step", nothing)
    return TeleflopError(problem["code"], problem["detail"], field, step)
end

function Base.showerror(io::IO, error::TeleflopError)
    place = isnothing(error.step) ? "" : " in step $(error.step)"
    print(io, "TeleflopError (", error.code, place, "): ", error.detail)
end

struct Connection
    url::String
    key::String
    retry_seconds::Float64
    downloader::Downloads.Downloader
end

function Connection(url, key, retry_seconds)
    if !occursin(r"^https?://", url)
        throw(ArgumentError("The URL must start with http:// or https://, but is $(repr(url))."))
    end
    all(in('!':'~'), key) || throw(ArgumentError("An API key has only printable ASCII characters."))
    downloader = Downloads.Downloader()
    downloader.easy_hook = configure
    return Connection(rstrip(url, '/'), key, retry_seconds, downloader)
end

"Downloads gives up after 20 s of silence, but a reply may take minutes. TCP finds a dead peer."
function configure(easy, _)
    Curl.setopt(easy, Curl.CURLOPT_LOW_SPEED_LIMIT, 0)
    Curl.setopt(easy, Curl.CURLOPT_TCP_KEEPALIVE, true)
    Curl.setopt(easy, Curl.CURLOPT_TCP_KEEPINTVL, 10)
    Curl.setopt(easy, Curl.CURLOPT_FOLLOWLOCATION, false)
    Curl.setopt(easy, Curl.CURLOPT_BUFFERSIZE, 2^19)
end

Base.show(io::IO, http::Connection) = print(io, "Connection(", repr(http.url), ")")

struct Reply
    status::Int
    headers::Dict{String,String}
    body::Vector{UInt8}
end

function escaped(value)
    hex(char) = join("%" * string(byte; base=16, pad=2) for byte in codeunits(char))
    return replace(string(value), r"[^\w.,@-]"a => hex)
end

"Every try has the same Idempotency-Key, so a job runs once."
function request(
    http::Connection, method::String, path::String, query::Object=Object();
    body::Union{Vector{UInt8},Nothing}=nothing, headers=Pair{String,String}[],
)
    parameters = String["$name=$(escaped(value))" for (name, value) in query if value !== nothing]
    url = "$(http.url)/v1/$path" * (isempty(parameters) ? "" : "?" * join(parameters, '&'))
    # Not from the default generator, which a program may have seeded.
    headers = [headers; "Idempotency-Key" => randstring(RandomDevice(), 24); "Expect" => ""]
    isempty(http.key) || push!(headers, "Authorization" => "Bearer $(http.key)")
    deadline, pause = Inf, 0.1
    while true
        reply = send(http, method, url, headers, body)
        reply isa Reply && reply.status < 300 && return reply
        deadline = min(deadline, time() + http.retry_seconds)
        asked = reply isa Reply ? tryparse(Int, get(reply.headers, "retry-after", "")) : nothing
        seconds = max(pause, something(asked, 0))
        may_pass = !(reply isa Reply) || reply.status in (429, 502, 503, 504)
        may_pass && time() + seconds <= deadline || throw(refusal(http, reply))
        sleep(seconds)
        pause = min(2pause, 2.0)
    end
end

function send(http::Connection, method, url, headers, body)
    input, output = isnothing(body) ? nothing : IOBuffer(body), IOBuffer()
    response = interruptible() do interrupt
        options = (; method, headers, input, output, interrupt, http.downloader)
        Downloads.request(url; throw=false, options...)
    end
    response isa Downloads.RequestError && return response
    return Reply(response.status, Dict(response.headers), take!(output))
end

"""
Julia throws Ctrl-C at whichever task ran last. One of Downloads' would swallow it, or end the
process. So the caller wakes often, and passes it on to `work` as an event.
"""
function interruptible(work::Function)
    interrupt, tick = Base.Event(), Timer(0.005; interval=0.005)
    task = @async try
        work(interrupt)
    finally
        close(tick)
    end
    try
        while isopen(tick)
            wait(tick)
        end
    catch error
        error isa EOFError || (notify(interrupt); rethrow())
    end
    return fetch(task)
end

function refusal(http::Connection, error::Downloads.RequestError)
    return TeleflopError("unavailable", "$(http.url) cannot be reached: $(error.message).")
end

function refusal(http::Connection, reply::Reply)
    is_problem = get(reply.headers, "content-type", "") == "application/problem+json"
    is_problem && return TeleflopError(parse_json(reply.body)::Object)
    detail = "$(http.url) answered with status $(reply.status). Check the URL, and any proxy."
    return TeleflopError("unavailable", detail)
end

request_json(arguments...; options...) = parse_json(request(arguments...; options...).body)::Object
