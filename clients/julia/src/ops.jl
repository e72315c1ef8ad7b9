# The ops, which come from the service's catalogue.

"An op of a client or of a pipeline. Call it, or show it for its help."
struct Op
    target::Any
    entry::Object
end

function find_op(target, ops::Dict{String,Object}, name::Symbol)
    haskey(ops, String(name)) && return Op(target, ops[String(name)])
    throw(TeleflopError("not_found", "There is no op $name. propertynames(gpu) lists them."))
end

Base.getproperty(gpu::Client, name::Symbol) = find_op(gpu, catalogue(gpu), name)
Base.propertynames(gpu::Client, ::Bool=false) = sort!(Symbol.(keys(catalogue(gpu))))

function (op::Op)(arguments...; named...)
    @nospecialize
    return call_op(op, arguments, values(named))
end

function call_op(op::Op, @nospecialize(arguments::Tuple), @nospecialize(named::NamedTuple))
    required = op.entry["required"]
    if length(arguments) > length(required)
        throw(ArgumentError("Only the required fields go by position, as in $op. Name the rest."))
    end
    given, options = Object(), Object()
    for field in fieldnames(typeof(named))
        is_option = field in JOB_OPTIONS && String(field) ∉ op.entry["fields"]
        (is_option ? options : given)[String(field)] = getfield(named, field)
    end
    for i in 1:length(arguments)
        haskey(given, required[i]) && throw(ArgumentError("$(required[i]) is given twice."))
        given[required[i]] = arguments[i]
    end
    outputs = apply(op.target, op.entry, fields_of(op.entry, given), options)
    op.entry["outputs"] == ["result"] && return outputs["result"]
    # An op may leave an output out, as random does its seed for Sobol's points.
    names = Symbol[Symbol(each) for each in op.entry["outputs"] if haskey(outputs, each)]
    return NamedTuple{(names...,)}((Any[outputs[String(each)] for each in names]...,))
end

function apply(gpu::Client, entry::Object, fields::Object, options::Object)
    header = Object("op" => entry["name"], "fields" => with_refs(nothing, fields))
    return run_job(gpu, header, options)
end

function fields_of(entry::Object, given::Object)
    kinds = Object(each["name"] => each["kind"] for each in entry["parameters"]::Vector{Any})
    fields = Object()
    for (name, value) in given
        kind = get(kinds, name, nothing)
        value === nothing && continue
        fields[name] = if kind == "arrays"
            is_list = value isa Tuple || (value isa AbstractVector && !(eltype(value) <: Number))
            is_list ? Any[operand(each) for each in value] : Any[operand(value)]
        elseif kind == "named arrays"
            named_operands(value)
        elseif kind in ("array", "scalar")
            operand(value)
        elseif value isa Type
            dtype_of(value)
        else  # The service refuses an unknown field, and names the nearest.
            isnothing(kind) ? 0 : value
        end
    end
    return fields
end

function named_operands(@nospecialize(group))
    operands = Object()
    for name in keys(group)
        operands[string(name)] = operand(group[name])
    end
    return operands
end

"A real number is written in the request, and so takes the precision of the arrays that it meets."
function operand(@nospecialize(x))
    x isa Handle && return x.ref
    x isa Step && return x
    x isa Integer && !(x isa BigInt) && -2^53 <= x <= 2^53 && return x
    x isa Union{AbstractString,Base.IEEEFloat,Rational,AbstractIrrational} && return x
    return Input(x)
end

Base.show(io::IO, op::Op) = print(io, op.entry["name"], "(", join(op.entry["required"], ", "), ")")

function Base.show(io::IO, ::MIME"text/plain", op::Op)
    entry = op.entry
    println(io, op, "\n\n", entry["description"], "\n")
    width = maximum(length, entry["fields"])
    for field in entry["parameters"]
        kind = field["kind"] == "choice" ? join(field["choices"], " | ") : field["kind"]
        default = isnothing(field["default"]) ? "" : "; default $(field["default"])"
        name = rpad(field["name"], width)
        println(io, rstrip("  $name  ($kind$default) $(field["description"])"))
    end
    print(io, "\nOutputs: ", join(entry["outputs"], ", "), ".")
end
