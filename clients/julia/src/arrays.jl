# Julia's values to and from the service's bytes.

const ELTYPES = Dict{String,DataType}(
    "bool" => Bool, "bigint" => BigInt, "complex64" => ComplexF32, "complex128" => ComplexF64,
    (lowercase(string(T)) => T for T in (Float16, Float32, Float64))...,
    (lowercase(string(T)) => T for T in (Int8, Int16, Int32, Int64))...,
    (lowercase(string(T)) => T for T in (UInt8, UInt16, UInt32, UInt64))...,
)
const DTYPES = Dict{Type,String}(T => name for (name, T) in ELTYPES)

function dtype_of(@nospecialize(T::Type))
    haskey(DTYPES, T) && return DTYPES[T]
    throw(ArgumentError("Teleflop has no arrays of $T. Convert first, as with Float64.(x)."))
end

"Writes the bytes of an array or a number, and gives their description."
function encode(io::IO, @nospecialize(x))
    x isa Number && return encode(io, fill(x))
    x isa AbstractArray || throw(ArgumentError("A $(typeof(x)) is neither an array nor a number."))
    T = eltype(x)
    x isa AbstractMatrix && issparse(x) && return encode_sparse(io, x)
    T <: Union{BigInt,Int128,UInt128} && return encode_integers(io, convert(Array{BigInt}, x))
    T <: Complex{<:Integer} && return encode(io, exactly(ComplexF64, x))
    described = Object("dtype" => dtype_of(T), "shape" => size(x), "order" => "F")
    write(io, x isa Array ? x : Array(x))
    return described
end

function exactly(T::Type, values::AbstractArray)
    converted = convert(Array{T}, values)
    converted == values || throw(ArgumentError("These integers would be rounded to $T."))
    return converted
end

function encode_integers(io::IO, numbers::Array{BigInt})
    nbytes = 0
    for n in numbers
        nbytes += GC.@preserve n unsafe_write(io, n.d, 8 * abs(n.size))
    end
    nbytes += write(io, Int64[n.size for n in numbers])
    return Object("dtype" => "bigint", "shape" => size(numbers), "nbytes" => nbytes)
end

index_type(shape, entries) = max(shape..., entries) < typemax(Int32) ? Int32 : Int64

"The rows of a matrix are the columns of its transpose."
function encode_sparse(io::IO, x::AbstractMatrix)
    rows = permutedims(sparse(x))
    values, T = rows.nzval[1:nnz(rows)], eltype(x)
    T <: Union{Integer,Float16} && (values = exactly(Float64, values))
    T <: Complex{<:Integer} && (values = exactly(ComplexF64, values))
    dtype, I = dtype_of(eltype(values)), index_type(size(x), nnz(rows))
    write(io, values, I[j - 1 for j in rows.rowval[1:nnz(rows)]], I[k - 1 for k in rows.colptr])
    return Object("dtype" => dtype, "shape" => size(x), "nnz" => nnz(rows))
end

"The value whose `nbytes` come next. One without axes is a number."
function decode(io::IO, described::Object, nbytes::Int)
    T, shape = ELTYPES[described["dtype"]], Tuple(described["shape"])
    haskey(described, "nnz") && return decode_sparse(io, T, shape, described["nnz"])
    values = if T === BigInt
        reshape(decode_integers(read(io, nbytes), prod(shape), get(described, "radix", 2)), shape)
    elseif length(shape) < 2 || get(described, "order", "C") == "F"
        read!(io, Array{T}(undef, shape))
    else
        permutedims(read!(io, Array{T}(undef, reverse(shape))), length(shape):-1:1)
    end
    return isempty(shape) ? values[] : values
end

function decode_sparse(io::IO, T::Type, (m, n), entries::Int)
    I = index_type((m, n), entries)
    values = read!(io, Vector{T}(undef, entries))
    columns, starts = (Int[i + 1 for i in read!(io, Vector{I}(undef, k))] for k in (entries, m + 1))
    return permutedims(SparseMatrixCSC(n, m, starts, columns, values))
end

function decode_integers(bytes::Vector{UInt8}, count::Int, radix::Int)
    sizes = read!(IOBuffer(bytes[(end - 8count + 1):end]), Vector{Int64}(undef, count))
    io = IOBuffer(bytes)
    return map(sizes) do size
        size == 0 && return big(0)
        n = radix == 10 ? parse(BigInt, String(read(io, abs(size)))) : read_words(io, abs(size))
        return size < 0 ? -n : n
    end
end

function read_words(io::IO, count::Int)
    n = BigInt(; nbits=64count)
    GC.@preserve n unsafe_read(io, n.d, 8count)
    n.size = count
    return n
end
