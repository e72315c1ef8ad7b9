function array = encode(x)
%ENCODE An array for the wire: its layout, and the pieces whose elements are its bytes.
given = teleflop.internal.as_chars({x});
x = given{1};
texts = {};
if ischar(x) || iscellstr(x)
    texts = reshape(strtrim(cellstr(x)), 1, []);
    [layout, pieces] = big_integers(texts, ischar(x) && isscalar(texts));
elseif ~(isnumeric(x) || islogical(x)) || isobject(x) || (isinteger(x) && ~isreal(x))
    error('teleflop:unsupported_dtype', ['An operand is real or complex floats, real integers, logical values, ', ...
        'digits as text, or a handle. This %s is none.'], class(x));
elseif issparse(x)
    [columns, rows, values] = find(x.');
    [dtype, values] = elements(double(values));
    layout = struct('dtype', dtype, 'shape', {num2cell(size(x))}, 'nnz', numel(rows));
    offsets = cumsum(accumarray(rows(:) + 1, 1, [size(x, 1) + 1, 1]));
    pieces = {values, cast([columns(:) - 1; offsets], teleflop.internal.index_class(size(x), layout.nnz))};
else
    [dtype, values] = elements(x);
    layout = struct('dtype', dtype, 'shape', {num2cell(size(x))}, 'order', 'F');
    if isscalar(x)
        layout.shape = {};
    end
    pieces = {values};
end
array = struct('layout', layout, 'pieces', {pieces}, 'texts', {texts});
end

function [dtype, values] = elements(x)
values = x;
if islogical(x)
    dtype = 'bool';
    values = uint8(x);
elseif isinteger(x)
    dtype = class(x);
elseif isreal(x)
    dtype = sprintf('float%d', 32 + 32 * isa(x, 'double'));
else
    dtype = sprintf('complex%d', 64 + 64 * isa(x, 'double'));
    values = [real(x(:)), imag(x(:))].';
end
end

function [layout, pieces] = big_integers(texts, is_scalar)
signs = 1 - 2 * strncmp(texts, '-', 1);
digits = regexprep(texts, '^[-+]', '');
wrong = find(cellfun(@(each) isempty(each) || any(each < '0' | each > '9'), digits), 1);
if ~isempty(wrong)
    error('teleflop:invalid_request', '''%.40s'' is neither the digits of an integer nor a ref.', texts{wrong});
end
digits = regexprep(digits, '^0+', '');
pieces = {uint8([digits{:}]), int64(signs .* cellfun('length', digits))};
layout = struct('dtype', 'bigint', 'shape', {{numel(texts)}}, 'radix', 10, ...
    'nbytes', numel(pieces{1}) + 8 * numel(texts));
if is_scalar
    layout.shape = {};
end
end
