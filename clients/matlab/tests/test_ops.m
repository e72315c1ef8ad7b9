function tests = test_ops()
%TEST_OPS Ops, handles and pipelines behave as MATLAB's own functions do.
tests = {@products_are_of_matrices, @vectors_keep_their_direction, @outputs_come_in_order, @indices_count_from_1, ...
    @a_sparse_system_is_solved, @failures_and_warnings_have_identifiers, @wrong_arguments_are_named, ...
    @handles_stand_for_their_values, @kept_jobs_leave_only_their_outputs, @pipelines_run_as_one_job, ...
    @loops_run_on_the_service, @placeholders_stay_in_their_pipeline, @help_comes_from_the_catalogue};
end

function products_are_of_matrices(gpu)
a = [1, 2, 3; 4, 5, 6];
b = reshape(1:12, 3, 4);
same(gpu.gemm(a, b), a * b);
same(gpu.gemm('b', a, 'a', a, 'trans_a', 'transpose', 'alpha', 2), 2 * (a' * a));
same(gpu.gemm([1; 2], [3, 4, 5]), [1; 2] * [3, 4, 5]);
same(gpu.gemv(a, [1; 0; 2]), [7; 16]);
same(gpu.dot([1, 2], [3; 4]), 11);
end

function vectors_keep_their_direction(gpu)
x = [1; 2; 4; 8; 3];
same(gpu.fft(x), fft(x), 1e-13);
same(gpu.fft(x', 'lengths', 8), fft(x', 8), 1e-13);
same(gpu.fft([x, 2 * x]), fft([x, 2 * x]), 1e-13);
same(gpu.var(magic(3)), var(magic(3)), 1e-13);
same(gpu.concatenate({x, x}, 'axis', 2), [x, x]);
end

function outputs_come_in_order(gpu)
a = [1, 2; 3, 4; 5, 7];
[u, s, vh] = gpu.svd(a, 'full_matrices', false);
same(s, svd(a), 1e-13);
same(u * diag(s) * vh, a, 1e-13);
end

function indices_count_from_1(gpu)
x = [30, 10, 20];
same(gpu.argmax(x), 1);
same(gpu.take(x, gpu.argsort(x, 'keep', true)), [10, 20, 30]);
same(gpu.slice(x, 'start', 2, 'stop', 3), x(2:3));
same(gpu.gather(magic(3), {2, 3}), 7);
end

function a_sparse_system_is_solved(gpu)
a = spdiags(ones(50, 1) * [-1, 2, -1], -1:1, 50, 50);
same(gpu.cg(a, ones(50, 1), 'rtol', 1e-12), a \ ones(50, 1), 1e-8);
end

function failures_and_warnings_have_identifiers(gpu)
fails(@() gpu.inv([1, 1; 1, 1]), 'singular_matrix', 'singular');
fails(@() gpu.inv([1, 1; 1, 1], 'keep', true), 'singular_matrix', 'singular');
fails(@() gpu.gemm(ones(2, 3), ones(2, 3)), 'shape_mismatch', '[2, 3]');
lastwarn('');
evalc('x = gpu.inv(hilb(13));');
[~, identifier] = lastwarn();
same(identifier, 'teleflop:ill_conditioned');
same(size(x), [13, 13]);
end

function wrong_arguments_are_named(gpu)
fails(@() gpu.cholesy(1), 'not_found', 'cholesky');
fails(@() gpu.gemm(1, 2, 'alhpa', 3), 'invalid_request', 'no field alhpa');
fails(@() gpu.gemm(1, 2, 3), 'invalid_request', 'pairs of a name and a value');
fails(@() gpu.gemm(1, 2, 'b', 3), 'invalid_request', 'b is given twice');
fails(@() gpu.gemm(1), 'invalid_request', 'b');
fails(@() gpu.sum(1, 'axes', {1}), 'invalid_request', 'axes takes');
fails(@() gpu.sum(1, 'keep', 'forever'), 'invalid_request', 'keep');
fails(@() two_outputs(gpu), 'invalid_request', 'sum gives only: result');
end

function two_outputs(gpu)
[~, ~] = gpu.sum(1);
end

function handles_stand_for_their_values(gpu)
x = single([1, 2, 4]);
h = gpu.upload(x, 'alias', 'my row', 'ttl', 600);
same(evalc('disp(h)'), sprintf('  1x3 float32 on the service: @my row (%s)\n', h.ref));
same(h.shape, [1, 3]);
same(gpu.cumsum(h), cumsum(x));
same(gpu.gemm([1; 2], '@my row'), double([1; 2] * x));
same(gpu.scal([1, 2], 'alpha', gpu.upload(3)), [3, 6]);
same(fetch(gpu.array('@my row')), x);
same(gpu.array(h.ref).alias, 'my row');
delete(h);
fails(@() fetch(h), 'not_found', h.ref);
end

function kept_jobs_leave_only_their_outputs(gpu)
service = struct('url', getenv('TELEFLOP_URL'), 'key', getenv('TELEFLOP_KEY'), 'tries', 1);
count = @() numel(getfield(teleflop.internal.request(service, 'GET', '/v1/arrays?limit=1000'), 'items'));
a = reshape(1:40000, 200, 200);
before = count();
h = gpu.gemm(a, a, 'keep', 'device');
same(count(), before + 1);
same(fetch(h), a * a);
end

function pipelines_run_as_one_job(gpu)
a = [1, 2, 9; 4, 8, 6; 0, 1, 5];
p = gpu.pipeline();
centred = p.elementwise('a - m', 'a', a, 'm', p.mean(a, 'axes', 1));
y = p.fft(p.gemm(centred, [1; 2; 3]));
[~, s] = p.svd(centred);
[spectrum, values] = p.run(y, s, 'label', 'centred');
same(spectrum, fft((a - mean(a)) * [1; 2; 3]), 1e-12);
same(values, svd(a - mean(a)), 1e-12);
same(fetch(p.run(y, 'keep', true)), spectrum, 1e-12);
p.inv(zeros(2));
fails(@() p.run(y), 'singular_matrix', 'Step inv_');
end

function loops_run_on_the_service(gpu)
p = gpu.pipeline();
fails(@() p.repeat(3, @(x) p.gemm(p.gemm(x, eye(2)), {}, 1), 1), 'invalid_request', 'pairs');
[root, passes] = p.repeat(50, @(x) p.elementwise('(x + 2 / x) / 2', 'x', x), 1, ...
    'until', @(x) p.elementwise('abs(x * x - 2) < 1e-15', 'x', x));
[v, total] = p.repeat(4, @(v, t) deal(p.gemv([1, 1; 0, 1], v), p.elementwise('t + i', 't', t, 'i', p.index())), ...
    [0; 1], 0);
[root, passes, v, total] = p.run(root, passes, v, total);
same(root, sqrt(2), 1e-15);
same({passes, v, total}, {int64(5), [4; 1], 10});
end

function placeholders_stay_in_their_pipeline(gpu)
p = gpu.pipeline();
q = gpu.pipeline();
x = p.sum([1, 2]);
q.sum([3, 4]);
fails(@() q.run(x), 'invalid_request', 'its own pipeline');
fails(@() gpu.sum(x), 'invalid_request', 'its own pipeline');
fails(@() p.sum(x, 'keep', true), 'invalid_request', 'an option of run');
end

function help_comes_from_the_catalogue(gpu)
assert(~isempty(strfind(evalc('gpu.help(''svd'')'), '[u, s, vh] = gpu.svd(a, Name, Value)')));
for name = regexp(evalc('gpu.help()'), '(?<=^  )\w+', 'match', 'lineanchors')
    assert(~isempty(strfind(evalc('gpu.help(name{1})'), ['gpu.', name{1}, '('])));
end
same(name, {'eye'});
end
