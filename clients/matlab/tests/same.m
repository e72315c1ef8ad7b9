function same(actual, expected, tolerance)
%SAME Assert one class, size and sparsity, and equal values or ones within the tolerance.
assert(strcmp(class(actual), class(expected)), 'The class is %s, not %s.', class(actual), class(expected));
assert(isequal(size(actual), size(expected)), 'The size is %s, not %s.', mat2str(size(actual)), mat2str(size(expected)));
assert(issparse(actual) == issparse(expected), 'Only one is sparse.');
if nargin < 3
    assert(isequaln(actual, expected), 'The values differ.');
else
    assert(all(abs(actual(:) - expected(:)) <= tolerance), 'The values differ by more than %g.', tolerance);
end
end
