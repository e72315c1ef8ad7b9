function text = to_json(value)
%TO_JSON Like jsonencode, which keeps only 15 digits of a number.
if ischar(value)
    text = jsonencode(value);
elseif isstruct(value)
    members = fieldnames(value)';
    for k = 1:numel(members)
        members{k} = ['"', members{k}, '":', teleflop.internal.to_json(value.(members{k}))];
    end
    text = ['{', strjoin(members, ','), '}'];
elseif iscell(value)
    items = cellfun(@teleflop.internal.to_json, value(:)', 'UniformOutput', false);
    text = ['[', strjoin(items, ','), ']'];
elseif ~(isnumeric(value) || islogical(value))
    error('teleflop:invalid_request', 'An option is text or numbers, not a %s.', class(value));
elseif ~isscalar(value)
    text = teleflop.internal.to_json(num2cell(value));
elseif islogical(value)
    text = jsonencode(value);
elseif isfinite(value)
    text = teleflop.internal.numeral(value);
else
    text = jsonencode(teleflop.internal.numeral(value));
end
end
