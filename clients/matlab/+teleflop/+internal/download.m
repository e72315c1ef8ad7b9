function x = download(service, described)
%DOWNLOAD The values of a stored array.
read = @(file, ~) teleflop.internal.decode(file, described);
if strcmp(described.dtype, 'bigint')
    format = 'decimal';
    read = @(file, ~) lines_of(file, isempty(described.shape));
elseif strcmp(described.layout, 'csr')
    format = 'csr';
elseif isfield(described, 'order')
    format = ['raw&order=', described.order];
else
    format = 'raw';
end
route = ['/v1/arrays/', described.ref, '/data?format=', format];
x = teleflop.internal.request(service, 'GET', route, {}, {}, read);
end

function x = lines_of(file, is_scalar)
x = regexp(char(fread(file, [1, Inf], '*uint8')), '\S+', 'match')';
if is_scalar
    x = x{1};
end
end
