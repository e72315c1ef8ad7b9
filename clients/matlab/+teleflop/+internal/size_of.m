function lengths = size_of(shape)
%SIZE_OF The size of the array that has one of the service's shapes. A vector is a column.
lengths = [shape(:)', 1, 1];
lengths = lengths(1:max([2, find(lengths ~= 1, 1, 'last')]));
end
