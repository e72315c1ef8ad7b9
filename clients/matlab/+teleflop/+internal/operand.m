function [written, inputs] = operand(x, is_integer, inputs, pipeline)
%OPERAND An operand as a request has it. An array joins INPUTS, whose bytes follow the request.
given = teleflop.internal.as_chars({x});
x = given{1};
if is_integer && isfloat(x) && isreal(x) && ~issparse(x)
    x = exact_integers(x);
end
if isa(x, 'teleflop.Array')
    written = struct('ref', x.ref);
elseif isa(x, 'teleflop.internal.Placeholder')
    written = struct('ref', ref_in(x, pipeline));
elseif ischar(x) && ~isempty(regexp(x(:)', '^(@|arr_)', 'once'))
    written = struct('ref', x);
elseif isa(x, 'double') && isscalar(x) && ~issparse(x) && (isreal(x) || isfinite(x))
    % As text it has no dtype, so that 2 * x keeps the class of x.
    written = teleflop.internal.numeral(real(x));
    if ~isreal(x)
        written = strrep([written, '+', teleflop.internal.numeral(imag(x)), 'j'], '+-', '-');
    end
else
    inputs{end + 1} = teleflop.internal.encode(x);
    written = struct('ref', sprintf('input_%d', numel(inputs)));
end
end

function x = exact_integers(x)
wrong = find(x ~= fix(x) | abs(x) >= flintmax(class(x)), 1);
if ~isempty(wrong)
    error('teleflop:invalid_request', ...
        'This takes integers, and %.17g is none or may have been rounded. Use int64, or digits as text.', x(wrong));
end
x = int64(x);
end
