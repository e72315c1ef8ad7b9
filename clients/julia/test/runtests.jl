# These need a service with an API key, in TELEFLOP_URL and TELEFLOP_KEY, and TELEFLOP_FLAKY_URL.
# tests/e2e/languages/test_julia.py starts both.

using LinearAlgebra, SparseArrays, Test, Teleflop

const gpu = Teleflop.connect()

"The TeleflopError that a block throws."
function failure(block)
    try
        block()
    catch error
        error isa TeleflopError ? (return error) : rethrow()
    end
end

same(a, b) = typeof(a) == typeof(b) && isequal(a, b)
listed(path) = Teleflop.request_json(Teleflop.connection(gpu), "GET", path)["items"]

@testset "Teleflop" begin
    include("json.jl")
    include("values.jl")
    include("ops.jl")
    include("pipelines.jl")
    include("http.jl")
end
