function [fields, inputs, options] = op_fields(op, given, inputs, pipeline)
%OP_FIELDS Sort the arguments of an op into its fields and its job's options. Arrays join INPUTS.
option_names = {'keep', 'device', 'priority', 'timeout', 'ttl', 'label', 'optimize'};
names = {op.parameters.name};
fields = teleflop.internal.named(given, op.required, [names, option_names]);
group = names(strcmp({op.parameters.kind}, 'named arrays'));
options = struct();
for other = reshape(setdiff(fieldnames(fields), names), 1, [])
    name = other{1};
    value = fields.(name);
    fields = rmfield(fields, name);
    if any(strcmp(name, option_names))
        options.(name) = value;
    elseif isempty(group)
        error('teleflop:invalid_request', '%s has no field %s. It has: %s.', op.name, name, strjoin(names, ', '));
    else
        fields.(group{1}).(name) = value;
    end
end
for parameter = op.parameters(isfield(fields, names))'
    [fields.(parameter.name), inputs] = field(parameter, fields.(parameter.name), inputs, pipeline);
end
end

function [value, inputs] = field(parameter, value, inputs, pipeline)
if isempty(parameter.form)
    is_plain = ischar(value) || islogical(value) || (isnumeric(value) && isreal(value));
    require(is_plain, parameter, 'text or real numbers that are known beforehand');
elseif strcmp(parameter.kind, 'named arrays')
    require(isstruct(value) && isscalar(value), parameter, 'a struct of arrays');
    for each = fieldnames(value)'
        [value.(each{1}), inputs] = teleflop.internal.operand(value.(each{1}), parameter.is_integer, inputs, pipeline);
    end
elseif strcmp(parameter.kind, 'arrays')
    require(iscell(value), parameter, 'a cell array of arrays');
    for k = 1:numel(value)
        [value{k}, inputs] = teleflop.internal.operand(value{k}, parameter.is_integer, inputs, pipeline);
    end
else
    [value, inputs] = teleflop.internal.operand(value, parameter.is_integer, inputs, pipeline);
end
end

function require(holds, parameter, wanted)
if ~holds
    error('teleflop:invalid_request', '%s takes %s.', parameter.name, wanted);
end
end
