# What a first call needs is compiled with the package.

if ccall(:jl_generating_output, Cint, ()) == 1
    for x in Any[1.0, [1.0], [1.0;;], [1.0im], [1]], order in ("C", "F")
        io = IOBuffer()
        described = parse_json(json(encode(io, x)))
        described["order"] = order
        decode(seekstart(io), described, io.size)
    end
    precompile(connect, ())
    precompile(getproperty, (Client, Symbol))
    precompile(call_op, (Op, Tuple, NamedTuple))
    precompile(apply, (Client, Object, Object, Object))
    precompile(escaped, (Int,))
end
