function tests = test_transport()
%TEST_TRANSPORT Requests survive what passes, and keep secrets and text to themselves.
tests = {@requests_are_repeated, @long_jobs_are_followed, @connections_say_what_is_wrong, @text_stays_text, ...
    @the_key_is_never_shown};
end

function gpu = flaky(fault)
gpu = teleflop.connect([getenv('TELEFLOP_FLAKY_URL'), '/', fault]);
end

function requests_are_repeated(~)
gpu = flaky('broken');
same(gpu.sum([1, 2]), 3);
job = struct('op', 'sum', 'fields', struct('x', [1, 2]));
for fault = {'lost', '429', '503'}  % One connection has shown that the catalogue is asked for again.
    service = struct('url', [getenv('TELEFLOP_FLAKY_URL'), '/', fault{1}], 'key', getenv('TELEFLOP_KEY'), 'tries', 2);
    began = tic();
    same(teleflop.internal.run_job(service, job, {}, struct(), {'result'}), {3});
end
assert(toc(began) >= 1, 'Retry-After was ignored.');
end

function long_jobs_are_followed(~)
gpu = flaky('slow');
a = reshape(1:30000, 100, 300);
same(gpu.gemm(a', a), a' * a);
same(gpu.bigint_pow(10, 30), ['1', repmat('0', 1, 30)]);
same(gpu.sparse_transpose(sparse(a)), sparse(a'));
fails(@() gpu.inv(zeros(2)), 'singular_matrix', 'singular');
end

function connections_say_what_is_wrong(~)
url = getenv('TELEFLOP_URL');
fails(@() teleflop.connect(url, 'wrong'), 'unauthorized', 'key');
fails(@() teleflop.connect(url, sprintf('two\nlines')), 'invalid_request', 'control character');
fails(@() teleflop.connect('gpu.example'), 'invalid_request', 'https://');
fails(@() teleflop.connect(strrep(url, 'http:', 'https:')), 'unavailable', 'curl');
end

function text_stays_text(gpu)
text = ['a "b" \ $HOME `c` %PATH% & ''d''; [1-2] {x} ?#', native2unicode(uint8([195, 169, 229, 173, 151]), 'UTF-8')];
h = gpu.upload([1, 2], 'alias', text);
same(gpu.array(['@', text]).alias, text);
same(gpu.sum(['@', text], 'label', text), 3);
delete(h);
fails(@() gpu.sum(['@', text]), 'not_found', '%PATH%');
end

function the_key_is_never_shown(gpu)
objects = {gpu, gpu.upload(1), gpu.pipeline()};
for k = 1:numel(objects)
    x = objects{k}; %#ok<NASGU>
    shown = evalc('x');
    assert(~isempty(regexp(shown, 'Teleflop|on the service', 'once')), 'It is shown as: %s', shown);
    assert(isempty(strfind(shown, getenv('TELEFLOP_KEY'))));
end
end
