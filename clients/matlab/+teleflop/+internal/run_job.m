function values = run_job(service, asked, inputs, options, names)
%RUN_JOB Run an op or a pipeline to its end, and give the outputs with these NAMES.
keep = false;
if isfield(options, 'keep')
    keep = options.keep;
    options = rmfield(options, 'keep');
end
options.index_base = 1;
options.matrices = true;
names = strrep(names, '.', '_');  % As jsondecode has them.
is_kept = ~isequal(keep, false);
if is_kept
    job = submit(service, asked, inputs, options, keep);
else
    job = call(service, asked, inputs, options, names);
end
if is_unfinished(job)
    job = follow(service, job);
end
if ~strcmp(job.status, 'succeeded')
    teleflop.internal.raise(job.error);
end

values = cellfun(@(name) job.outputs.(name), names, 'UniformOutput', false);
if is_kept
    values = cellfun(@(output) teleflop.Array(service, output), values, 'UniformOutput', false);
elseif isfield(job, 'values')
    values = cellfun(@(value) in_decimal(service, value), job.values, 'UniformOutput', false);
else
    values = cellfun(@(output) teleflop.internal.download(service, output), values, 'UniformOutput', false);
    teleflop.internal.tidy_up(service, 'DELETE', ['/v1/jobs/', job.id]);
end
for k = 1:numel(job.warnings)
    warning(['teleflop:', job.warnings(k).code], '%s', job.warnings(k).detail);
end
end

function job = call(service, asked, inputs, options, names)
% Operands and outputs travel with the request and its reply.
length_header = 'Inference-Header-Content-Length';
asked.inputs = cell(size(inputs));
pieces = {};
for k = 1:numel(inputs)
    asked.inputs{k} = inputs{k}.layout;
    asked.inputs{k}.name = sprintf('input_%d', k);
    pieces = [pieces, inputs{k}.pieces]; %#ok<AGROW>
end
header = unicode2native(teleflop.internal.to_json(asked), 'UTF-8');
options.wait = 5;
read = @(file, headers) read_reply(file, teleflop.internal.header_number(headers, length_header), names);
job = teleflop.internal.request(service, 'POST', ['/v1/calls', teleflop.internal.query(options)], ...
    [{header}, pieces], {sprintf('%s: %d', length_header, numel(header))}, read);
end

function job = read_reply(file, header_bytes, names)
job = jsondecode(native2unicode(fread(file, [1, header_bytes], '*uint8'), 'UTF-8'));
if ~strcmp(job.status, 'succeeded')
    return
end
for k = 1:numel(names)
    output = job.outputs.(names{k});
    fseek(file, header_bytes + output.offset, 'bof');
    if strcmp(output.dtype, 'bigint') && output.radix == 2
        layout = struct('dtype', 'bigint', 'shape', {num2cell(output.shape)}, 'nbytes', output.nbytes);
        job.values{k} = struct('layout', layout, 'pieces', {{fread(file, output.nbytes, '*uint8')}});
    else
        job.values{k} = teleflop.internal.decode(file, output);
    end
end
end

function value = in_decimal(service, value)
% Big integers that came as binary words go back once, since only the service converts them quickly.
if isstruct(value)
    asked = struct('op', 'bigint_radix', 'fields', struct('a', 'input_1', 'radix', 10));
    values = teleflop.internal.run_job(service, asked, {value}, struct(), {'result'});
    value = values{1};
end
end

function job = submit(service, asked, inputs, options, keep)
% Only an ordinary job stores its outputs. It reads uploads, which may go once it is accepted.
if ~isequal(keep, true)
    options.keep = keep;
end
route = '/v1/jobs';
if isfield(asked, 'op')
    route = ['/v1/ops/', asked.op];
    asked = asked.fields;
end
body = teleflop.internal.to_json(asked);
removals = cell(size(inputs));
for k = 1:numel(inputs)
    stored = teleflop.internal.upload(service, inputs{k}, struct());
    removals{k} = onCleanup(@() teleflop.internal.tidy_up(service, 'DELETE', ['/v1/arrays/', stored.ref]));
    body = strrep(body, sprintf('{"ref":"input_%d"}', k), ['"', stored.ref, '"']);
end
job = teleflop.internal.request(service, 'POST', [route, teleflop.internal.query(options)], ...
    {unicode2native(body, 'UTF-8')});
end

function job = follow(service, job)
% An interrupt cancels the job. To one that has ended, that does nothing.
route = ['/v1/jobs/', job.id];
cancel = onCleanup(@() teleflop.internal.tidy_up(service, 'POST', [route, '/cancel']));
while is_unfinished(job)
    job = teleflop.internal.request(service, 'GET', [route, '?wait=2&values=base64']);
end
end

function answer = is_unfinished(job)
answer = any(strcmp(job.status, {'queued', 'running'}));
end
