# Many steps as one job.

"Steps that have not run yet. It has the ops of its client: see [`pipeline`](@ref)."
struct Pipeline
    gpu::Client
    lists::Vector{Vector{Any}}  # The steps, and those of each loop that is being written.
    count::Base.RefValue{Int}
end

"An output of a pipeline's step, for later steps and for `run`."
struct Step
    pipeline::Pipeline
    ref::String
end

"""
    p = pipeline(gpu)

Start a pipeline. `p.gemm(A, B)` adds a step, and `run(p, outputs...)` runs them all as one job.
"""
Base.pipeline(gpu::Client) = Pipeline(gpu, [Any[]], Ref(0))

Base.getproperty(p::Pipeline, name::Symbol) = find_op(p, catalogue(getfield(p, :gpu)), name)
Base.propertynames(p::Pipeline, ::Bool=false) = propertynames(getfield(p, :gpu))
Base.show(io::IO, p::Pipeline) = print(io, "Teleflop.Pipeline(", getfield(p, :count)[], " steps)")
Base.show(io::IO, step::Step) = print(io, "Teleflop.Step(", step.ref, ")")

new_id(p::Pipeline, op::String) = "$(op)_$(getfield(p, :count)[] += 1)"

function add_step!(p::Pipeline, id::String, op::String, fields::Object)
    push!(getfield(p, :lists)[end], Object("id" => id, op => with_refs(p, fields)))
end

"With its ref in place of each step, all of which must be those of `p`."
function with_refs(p::Union{Pipeline,Nothing}, @nospecialize(x))
    x isa Object && return Object(k => with_refs(p, v) for (k, v) in x)
    x isa Vector{Any} && return Any[with_refs(p, v) for v in x]
    x isa Step || return x
    x.pipeline === p && return x.ref
    throw(ArgumentError("$x has no value outside its own pipeline. Run that first."))
end

function apply(p::Pipeline, entry::Object, fields::Object, options::Object)
    isempty(options) || throw(ArgumentError("$(first(keys(options))) is an option of run."))
    id = new_id(p, entry["name"])
    add_step!(p, id, entry["name"], fields)
    return Object(name => Step(p, "$id.$name") for name in entry["outputs"])
end

"""
    repeat(p, times; state...) do pass ... end

Add a loop. `pass` has the state by name, and `index`, from 1. The block gives a named tuple: the
next state, optionally `until`, and under any other name a step to stack over the passes. The
result has the last state, what was stacked, and `iterations`.
"""
function Base.repeat(body::Function, p::Pipeline, times::Integer; state...)
    id, steps, lists = new_id(p, "repeat"), Any[], getfield(p, :lists)
    own(name) = "$(id)_$name"  # Names must differ from those of the loops around this one.
    push!(lists, steps)
    ends = try
        # The service's `index` is the innermost loop's, but a step keeps its meaning in any.
        index = p.reshape(Step(p, "index"), ())
        body((; (name => Step(p, own(name)) for name in keys(state))..., index))
    finally
        pop!(lists)
    end
    ends isa NamedTuple || throw(ArgumentError("A loop must give a named tuple, such as (; x=y)."))
    stacked = [name for name in keys(ends) if name != :until && !haskey(state, name)]
    fields = Object(
        "times" => times,
        "steps" => steps,
        "state" => Object(own(name) => operand(x) for (name, x) in state),
        "next" => Object(own(name) => operand(ends[name]) for name in keys(ends) ∩ keys(state)),
        "collect" => Any[ends[name] for name in stacked],
    )
    haskey(ends, :until) && (fields["until"] = ends.until)
    add_step!(p, id, "repeat", fields)
    return (;
        (name => Step(p, "$id.$(own(name))") for name in keys(state))...,
        (name => Step(p, "$id.$(with_refs(p, ends[name]))") for name in stacked)...,
        iterations=Step(p, "$id.iterations"),
    )
end

"""
    run(p, outputs...; options...)

Run a pipeline, and give the value of one step, or a tuple for several. The options are an op's.
"""
function Base.run(p::Pipeline, outputs::Step...; options...)
    refs = with_refs(p, Any[outputs...])
    header = Object("steps" => getfield(p, :lists)[1], "outputs" => unique(refs))
    values = run_job(getfield(p, :gpu), header, Object(String(k) => v for (k, v) in options))
    return length(refs) == 1 ? values[refs[1]] : Tuple(Any[values[ref] for ref in refs])
end
