"""
A client of Teleflop, which lends a GPU over HTTP. Start with [`Teleflop.connect`](@ref).
"""
module Teleflop

using Downloads: Downloads, Curl
using Random: RandomDevice, randstring
using SparseArrays: AbstractSparseMatrix, SparseMatrixCSC, issparse, nnz, sparse

export TeleflopError, handle, upload

include("json.jl")
include("http.jl")
include("arrays.jl")
include("handles.jl")
include("jobs.jl")
include("ops.jl")
include("pipelines.jl")
include("precompile.jl")

end
