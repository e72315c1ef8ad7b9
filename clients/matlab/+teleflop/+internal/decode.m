function x = decode(file, layout)
%DECODE Read the array that starts at a file's position. Big integers must be in decimal.
lengths = teleflop.internal.size_of(layout.shape);
count = prod(lengths);
if strcmp(layout.dtype, 'bigint')
    x = big_integers(file, layout.nbytes - 8 * count, count);
    if isempty(layout.shape)
        x = x{1};
    end
elseif strcmp(layout.layout, 'csr')
    values = elements(file, layout.dtype, layout.nnz);
    index = teleflop.internal.index_class(lengths, layout.nnz);
    columns = double(elements(file, index, layout.nnz)) + 1;
    offsets = double(elements(file, index, lengths(1) + 1));
    rows = cumsum(accumarray(offsets + 1, 1));
    x = sparse(rows(1:layout.nnz), columns, double(values), lengths(1), lengths(2));
elseif isfield(layout, 'order') && strcmp(layout.order, 'F')
    x = reshape(elements(file, layout.dtype, count), lengths);
else
    x = permute(reshape(elements(file, layout.dtype, count), fliplr(lengths)), numel(lengths):-1:1);
end
end

function x = elements(file, dtype, count)
switch dtype
    case 'bool'
        x = elements(file, 'uint8', count) ~= 0;
    case 'float16'
        x = from_half(double(elements(file, 'uint16', count)));
    case {'complex64', 'complex128'}
        parts = elements(file, sprintf('float%d', 32 + 32 * strcmp(dtype, 'complex128')), 2 * count);
        x = complex(parts(1:2:end), parts(2:2:end));
    otherwise
        name = strrep(strrep(dtype, 'float32', 'single'), 'float64', 'double');
        x = cast(reshape(fread(file, count, ['*', name]), count, 1), name);
end
end

function x = from_half(bits)
exponent = mod(floor(bits / 1024), 32);
fraction = mod(bits, 1024) / 1024;
x = (fraction + (exponent > 0)) .* 2 .^ (max(exponent, 1) - 15);
x(exponent == 31) = Inf;
x(exponent == 31 & fraction > 0) = NaN;
x = single(x .* (1 - 2 * (bits >= 32768)));
end

function texts = big_integers(file, digit_count, count)
digits = char(elements(file, 'uint8', digit_count))';
sizes = double(elements(file, 'int64', count));
last = cumsum(abs(sizes));
texts = arrayfun(@(from, to) digits(from:to), last - abs(sizes) + 1, last, 'UniformOutput', false);
texts(sizes == 0) = {'0'};
texts(sizes < 0) = strcat('-', texts(sizes < 0));
end
