function tests = test_values()
%TEST_VALUES Arrays come back as they went, by a call and through the store.
tests = {@every_class_comes_back, @empty_and_odd_shapes_come_back, @sparse_matrices_come_back, ...
    @half_precision_becomes_single, @big_integers_are_text, @no_integer_is_rounded, @a_number_keeps_the_class, ...
    @other_values_are_refused, @a_hundred_megabytes_go_each_way};
end

function comes_back(gpu, x)
same(gpu.transpose(x, 'axes', ndims(x):-1:1), permute(x, ndims(x):-1:1));
same(fetch(gpu.upload(x)), x);
end

function every_class_comes_back(gpu)
for name = {'int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64'}
    comes_back(gpu, [intmin(name{1}), 1, 2; 3, 4, intmax(name{1})]);
end
floats = [pi, NaN, -Inf; realmin / 4, 0, 1];
for x = {floats, single(floats), complex(floats, 2), single([1, 2i, 3; 4i, 5, 6]), floats > 0}
    comes_back(gpu, x{1});
end
end

function empty_and_odd_shapes_come_back(gpu)
for x = {7, single(7), [], zeros(0, 3), 1:3, (1:3)', reshape(1:24, 2, 3, 4), reshape(1:3, 1, 1, 3)}
    comes_back(gpu, x{1});
end
same(gpu.reshape(1:24, [2, 3, 4]), reshape(1:24, 2, 3, 4));
end

function sparse_matrices_come_back(gpu)
for each = {sparse([0, 0, 0; 1, 0, 2; 0, 0, 0; 0, 3, 0]), sparse([0, 2i, 1]), sparse([0; 1; 2]), sparse(2, 3)}
    same(gpu.sparse_transpose(each{1}), each{1}.');
    same(fetch(gpu.upload(each{1})), each{1});
end
same(gpu.sparse_to_dense(speye(2) > 0), [1, 0; 0, 1]);
same(gpu.sparse_from_coo([1, 2], [3, 1], [5, 6], [2, 3]), sparse([1, 2], [3, 1], [5, 6]));
end

function half_precision_becomes_single(gpu)
x = [1.5, -65504, 2^-24, 0, -Inf, NaN];
same(gpu.cast(x, 'float16'), single(x));
end

function big_integers_are_text(gpu)
same(gpu.bigint_pow(2, 100), '1267650600228229401496703205376');
same(gpu.bigint_mul(repmat('9', 1, 200000), '-1'), ['-', repmat('9', 1, 200000)]);
[q, r] = gpu.bigint_divmod({'-7', '0', '+0100000000000000000001'}, 10);
same([q, r], {'-1', '3'; '0', '0'; '10000000000000000000', '1'});
same(gpu.bigint_prod(1:25), '15511210043330985984000000');
same(gpu.poly_mul([1, 1], {'1', '-1'}), {'1'; '0'; '-1'});
same(gpu.bigint_mul('0', '5'), '0');
same(gpu.cast([1, 2], 'bigint'), {'1'; '2'});
same(fetch(gpu.upload('-12345678901234567890123')), '-12345678901234567890123');
same(fetch(gpu.bigint_add({'1', '-5'}, '2', 'keep', true)), {'3'; '-3'});
fails(@() gpu.bigint_mul('12a', '3'), 'invalid_request', '12a');
end

function no_integer_is_rounded(gpu)
same(gpu.bigint_add(intmax('uint64'), 1), '18446744073709551616');
same(gpu.sum([intmax('int64') - 1, 1]), intmax('int64'));
[~, seed] = gpu.random(1, 'seed', intmax('uint64'));
same(seed, intmax('uint64'));
fails(@() gpu.bigint_mul(2^60, 3), 'invalid_request', 'may have been rounded');
fails(@() gpu.take(1:3, 1.5), 'invalid_request', '1.5');
end

function a_number_keeps_the_class(gpu)
same(gpu.elementwise('k * x', 'k', 2, 'x', single([1, 2])), single([2, 4]));
same(gpu.scal([1; 2], 'alpha', pi - 1i / 3), (pi - 1i / 3) * [1; 2]);
same(gpu.elementwise('1 / x', 'x', -0), -Inf);
same(gpu.elementwise('x', 'args', struct('x', NaN)), NaN);
same(gpu.elementwise('x', 'x', complex(Inf, -Inf)), complex(Inf, -Inf));
same(gpu.elementwise('x / y', 'x', 1, 'y', 2), 0.5);
end

function other_values_are_refused(gpu)
fails(@() gpu.sum({1, 2}), 'unsupported_dtype', 'cell');
fails(@() gpu.upload(struct('a', 1)), 'unsupported_dtype', 'struct');
end

function a_hundred_megabytes_go_each_way(gpu)
x = reshape(1:12.5e6, 2500, 5000) + 0.5;
same(gpu.elementwise('-x', 'x', x), -x);
h = gpu.upload(x);
same(fetch(h), x);
delete(h);
end
