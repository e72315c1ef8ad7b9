# As much of JSON as the service speaks. Arrays of numbers never travel in it.

const Object = Dict{String,Any}

json(@nospecialize(value)) = Vector{UInt8}(sprint(write_json, value))

function write_json(io::IO, @nospecialize(value))
    if value isa AbstractDict
        write_items(io, '{', Any[value...], '}')
    elseif value isa Pair
        write_json(io, value.first)
        print(io, ':')
        write_json(io, value.second)
    elseif value isa Union{AbstractVector,Tuple}
        write_items(io, '[', Any[value...], ']')
    elseif value isa Union{AbstractString,Symbol}
        write_text(io, String(value))
    elseif value isa Bool
        print(io, value ? "true" : "false")
    elseif value isa Integer
        print(io, value)
    elseif value isa Union{Base.IEEEFloat,Rational,AbstractIrrational}
        x = Float64(value)::Float64
        isfinite(x) ? print(io, x) : write_text(io, replace(string(x), "Inf" => "Infinity"))
    else
        throw(ArgumentError("A $(typeof(value)) cannot be sent as the value of a field."))
    end
end

function write_items(io::IO, open::Char, items::Vector{Any}, close::Char)
    print(io, open)
    for (i, item) in enumerate(items)
        i > 1 && print(io, ',')
        write_json(io, item)
    end
    print(io, close)
end

function write_text(io::IO, text::String)
    print(io, '"')
    for byte in codeunits(text)
        is_special = byte < 0x20 || byte == UInt8('"') || byte == UInt8('\\')
        is_special ? print(io, "\\u", string(byte; base=16, pad=4)) : write(io, byte)
    end
    print(io, '"')
end

parse_json(bytes::Vector{UInt8}) = read_json(IOBuffer(bytes))

function read_json(io::IOBuffer)
    start = next_char(io)
    start == '"' && return read_text(io)
    if start == '['
        items = Any[]
        while has_item(io, ']')
            push!(items, read_json(io))
        end
        return items
    elseif start == '{'
        object = Object()
        while has_item(io, '}')
            name = read_json(io)::String
            next_char(io)
            object[name] = read_json(io)
        end
        return object
    end
    word = UInt8[start]
    while !eof(io) && peek(io) ∉ b",]} \t\r\n"
        push!(word, read(io, UInt8))
    end
    text = String(word)
    text == "null" && return nothing
    text in ("true", "false") && return text == "true"
    return @something tryparse(Int64, text) tryparse(BigInt, text) parse(Float64, text)
end

next_char(io::IOBuffer) = read(skipchars(isspace, io), Char)

function has_item(io::IOBuffer, close::Char)
    char = next_char(io)
    char == close || char == ',' || skip(io, -ncodeunits(char))
    return char != close
end

const ESCAPES = Dict(zip("bfnrt", "\b\f\n\r\t"))

function read_text(io::IOBuffer)
    text = IOBuffer()
    unit() = parse(UInt16, String(read(io, 4)); base=16)
    while (byte = read(io, UInt8)) != UInt8('"')
        if byte != UInt8('\\')
            write(text, byte)
        elseif (char = read(io, Char)) != 'u'
            write(text, get(ESCAPES, char, char))
        else
            units = [unit()]
            0xd800 <= units[1] < 0xdc00 && (skip(io, 2); push!(units, unit()))
            write(text, transcode(UInt8, units))
        end
    end
    return String(take!(text))
end
