# Runs a request to its end: as a call that gives values, or as a job that gives handles.

const JOB_OPTIONS = (:keep, :device, :priority, :timeout, :ttl, :label, :optimize)

"A local value in a request, which travels as bytes."
struct Input
    value::Any
end

"The request with a ref in place of each `Input`. `place` gives it, once for each value."
function placed(place::Function, @nospecialize(request), refs=IdDict{Any,String}())
    request isa Input && return get!(() -> place(request.value), refs, request.value)
    request isa Object && return Object(k => placed(place, v, refs) for (k, v) in request)
    request isa Vector{Any} && return Any[placed(place, v, refs) for v in request]
    return request
end

"The outputs, by name, of `op` and `fields` or of `steps` and `outputs`."
function run_job(gpu::Client, header::Object, options::Object)
    query = merge(options, Object("index_base" => 1))
    keep = something(pop!(query, "keep", nothing), false)
    keep === false && return call(connection(gpu), header, query)
    keep === true || (query["keep"] = keep)
    return submit(gpu, header, query)
end

function call(http::Connection, header::Object, query::Object)
    bytes, inputs = IOBuffer(), Object[]
    header = placed(header) do @nospecialize(value)
        push!(inputs, encode(bytes, value))
        inputs[end]["name"] = "input$(length(inputs))"
    end
    header["inputs"] = inputs
    text = json(header)
    body, headers = [text; take!(bytes)], [HEADER_LENGTH => string(sizeof(text))]
    reply = request(http, "POST", "calls", query; body, headers)
    start = parse(Int, reply.headers[HEADER_LENGTH])
    job = finished(http, parse_json(reply.body[1:start]))
    io, outputs = IOBuffer(reply.body), Object()
    for (name, x) in job["outputs"]::Object
        is_here = haskey(x, "offset")
        is_here && seek(io, start + x["offset"])
        outputs[name] = is_here ? decode(io, x, x["nbytes"]) : fetch(Handle(http, x))
    end
    # Nobody has a handle to what a long call has stored.
    reply.status == 202 && discard(http, "DELETE", "jobs/$(job["id"])")
    return outputs
end

function submit(gpu::Client, header::Object, query::Object)
    http, uploads = connection(gpu), String[]
    job = try
        header = placed(value -> push!(uploads, upload(gpu, value).ref)[end], header)
        path = haskey(header, "op") ? "ops/$(header["op"])" : "jobs"
        request_json(http, "POST", path, query; body=json(get(header, "fields", header)))
    finally  # A job that was accepted can still read them.
        body = json(Object("refs" => uploads))
        isempty(uploads) || discard(http, "POST", "arrays/delete"; body)
    end
    return Object(name => Handle(http, x) for (name, x) in finished(http, job)["outputs"]::Object)
end

"Waits for a job to succeed, and logs its warnings. An interrupt cancels it."
function finished(http::Connection, job::Object)
    path = "jobs/$(job["id"])"
    try
        while job["status"] in ("queued", "running")
            job = request_json(http, "GET", path, Object("wait" => 25, "values" => "base64"))
        end
    catch error
        error isa InterruptException && discard(http, "POST", "$path/cancel"; body=UInt8[])
        rethrow()
    end
    job["status"] == "cancelled" && throw(TeleflopError("cancelled", "The job was cancelled."))
    job["status"] == "failed" && throw(TeleflopError(job["error"]::Object))
    for warning in job["warnings"]
        @warn warning["detail"] code = warning["code"] _file = nothing _line = nothing
    end
    return job
end

"Tidying up must cost no result and hide no error. What it leaves will expire."
function discard(http::Connection, method::String, path::String; body=nothing)
    try
        request(http, method, path; body)
    catch error
        error isa TeleflopError || rethrow()
    end
end
