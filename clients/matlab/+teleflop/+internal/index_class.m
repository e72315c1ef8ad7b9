function name = index_class(shape, entries)
%INDEX_CLASS That of the columns and offsets of a sparse matrix on the wire.
name = sprintf('int%d', 32 + 32 * (max([shape(:); entries]) >= 2^31 - 1));
end
