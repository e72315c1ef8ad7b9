function described = upload(service, array, options)
%UPLOAD Store what encode made of an array.
layout = array.layout;
pieces = array.pieces;
if strcmp(layout.dtype, 'bigint')
    layout = struct('format', 'decimal', 'dtype', 'bigint');
    pieces = {uint8(sprintf('%s\n', array.texts{:}))};
else
    layout.shape = [layout.shape{:}];
    layout.format = 'raw';
    if isfield(layout, 'nnz')
        layout.format = 'csr';
    end
end
for name = fieldnames(layout)'
    options.(name{1}) = layout.(name{1});
end
described = teleflop.internal.request(service, 'POST', ['/v1/arrays', teleflop.internal.query(options)], pieces);
end
