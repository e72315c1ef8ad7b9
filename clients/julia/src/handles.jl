# The client, and the arrays that stay on the service.

"A connection to a service. Each op of its catalogue is a property: see [`connect`](@ref)."
struct Client
    http::Connection
    catalogue::Dict{String,Object}
end

connection(gpu::Client) = getfield(gpu, :http)
catalogue(gpu::Client) = getfield(gpu, :catalogue)

"""
    gpu = Teleflop.connect(url; key, retry_seconds=15)

Connect to a service. `url` and `key` default to `TELEFLOP_URL` and `TELEFLOP_KEY`. Then
`gpu.gemm(A, B; alpha=2)` runs an op, and `gpu.gemm` by itself shows its help.
"""
function connect(
    url::AbstractString=get(ENV, "TELEFLOP_URL", "http://127.0.0.1:8000");
    key::AbstractString=get(ENV, "TELEFLOP_KEY", ""), retry_seconds::Real=15,
)
    http = Connection(String(url), String(strip(key)), retry_seconds)
    ops = request_json(http, "GET", "ops")["items"]::Vector{Any}
    return Client(http, Dict{String,Object}(op["name"] => op for op in ops))
end

Base.show(io::IO, gpu::Client) = print(io, "Teleflop.Client(", repr(connection(gpu).url), ")")

"An array on the service, for any op. It has `ref`, `size`, `eltype`, `fetch` and `delete!`."
struct Handle
    http::Connection
    ref::String
    described::Object
end

Handle(http::Connection, described::Object) = Handle(http, described["ref"], described)

Base.size(x::Handle) = Tuple(x.described["shape"])
Base.size(x::Handle, axis::Integer) = get(size(x), axis, 1)
Base.ndims(x::Handle) = length(size(x))
Base.eltype(x::Handle) = ELTYPES[x.described["dtype"]]

function Base.show(io::IO, x::Handle)
    shape = ndims(x) == 0 ? "scalar" : join(size(x), '×')
    kind = haskey(x.described, "nnz") ? "sparse " : ""
    print(io, "Teleflop.Handle(", x.ref, ": ", shape, " ", kind, eltype(x), ")")
end

format_of(x::Object) = haskey(x, "nnz") ? "csr" : x["dtype"] == "bigint" ? "words" : "raw"

"""
    upload(gpu, x; alias, ttl)

Store an array or a number on the service, and give its handle. With an `alias`, `"@alias"` names
it. `ttl` is its life in seconds, and 0 keeps it until it is deleted.
"""
function upload(gpu::Client, @nospecialize(x); alias=nothing, ttl=nothing)
    bytes = IOBuffer()
    query = encode(bytes, x)
    delete!(query, "nbytes")
    merge!(query, Object("format" => format_of(query), "alias" => alias, "ttl" => ttl))
    query["shape"] = "[$(join(query["shape"], ','))]"
    http = connection(gpu)
    return Handle(http, request_json(http, "POST", "arrays", query; body=take!(bytes)))
end

"""
    handle(gpu, ref)

The handle of a stored array, by its ref or as `"@alias"`.
"""
function handle(gpu::Client, ref::AbstractString)
    path = "arrays/" * join(escaped.(split(ref, '/')), '/')
    return Handle(connection(gpu), request_json(connection(gpu), "GET", path))
end

"Download a stored array."
function Base.fetch(x::Handle)
    described = delete!(copy(x.described), "radix")  # Words are binary, however it is stored.
    query = Object("format" => format_of(described))
    query["format"] == "raw" && (query["order"] = get(described, "order", "C"))
    body = request(x.http, "GET", "arrays/$(x.ref)/data", query).body
    return decode(IOBuffer(body), described, length(body))
end

"Delete a stored array. One that is already gone is no error."
function Base.delete!(x::Handle)
    request(x.http, "POST", "arrays/delete"; body=json(Object("refs" => [x.ref])))
    return nothing
end
