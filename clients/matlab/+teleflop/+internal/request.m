function reply = request(service, method, route, pieces, headers, read)
%REQUEST Send a request with the curl program, and again while it fails for a passing cause.
%   The body is the elements of PIECES. The reply is its JSON, or READ(FILE, HEADERS) if that is given.
%
%   curl gets the URL and the API key in a file. That lies in a folder which only the user can open, and
%   which the shell knows only as an environment variable. So every command below is a constant.
if isempty(service)
    error('teleflop:invalid_request', 'A saved object has no connection. Use teleflop.connect, and gpu.array(h.ref).');
end
if nargin < 5
    headers = {};
end
if nargin < 6
    read = @(file, ~) read_json(file);
end
folder = tempname();
ending = onCleanup(@() abandon(service, folder));
if shell(folder, 'mkdir -m 700 "$TELEFLOP_SCRATCH"', 'mkdir "%TELEFLOP_SCRATCH%"') ~= 0
    error('teleflop:storage_full', 'The temporary folder %s could not be made.', folder);
end

[~, unique_name] = fileparts(folder);
headers = [headers, {'Expect:', sprintf('Idempotency-Key: %s-%u', unique_name, tic())}];
if ~isempty(service.key)
    headers{end + 1} = ['Authorization: Bearer ', service.key];
end
settings = {'url', [service.url, route]; 'request', method; 'output', 'reply'; 'dump-header', 'headers'
    'stderr', 'errors'; 'connect-timeout', '10'; 'speed-time', '300'};
if nargin > 3 && ~isempty(pieces)
    write_file(fullfile(folder, 'body'), pieces);
    settings(end + 1, :) = {'upload-file', 'body'};
end
settings = [settings; repmat({'header'}, numel(headers), 1), headers(:)];
write_file(fullfile(folder, 'config'), {unicode2native(curl_config(settings), 'UTF-8')});

[status, headers] = send(folder, service.url, service.tries);
file = fopen(fullfile(folder, 'reply'), 'r', 'ieee-le');
reply = with_file(file, @() checked(file, status, headers, read, service.url));
remove(folder);  % Here, because a cleanup that is itself interrupted is not run again.
end

function abandon(service, folder)
% On a desktop an interrupt may wait for curl to end, and by then the job may have been accepted.
accepted = {};
if exist(fullfile(folder, 'headers'), 'file')
    accepted = regexpi(fileread(fullfile(folder, 'headers')), ' 202 .*\nlocation: *(/v1/jobs/\w+)', 'tokens', 'once');
end
remove(folder);
if ~isempty(accepted)
    teleflop.internal.tidy_up(service, 'POST', [accepted{1}, '/cancel']);
end
end

function remove(folder)
if exist(folder, 'dir')
    shell(folder, 'rm -rf "$TELEFLOP_SCRATCH"', 'rmdir /s /q "%TELEFLOP_SCRATCH%"');
end
end

function [status, headers] = send(folder, url, tries)
broken_connection = [6, 7, 16, 18, 28, 35, 52, 55, 56, 92];  % Among curl's exit codes.
for attempt = 1:tries
    write_file(fullfile(folder, 'reply'), {});
    write_file(fullfile(folder, 'errors'), {});
    % MATLAB points the library path at its own libcurl, with which the system's curl does not start.
    code = shell(folder, ...
        'cd "$TELEFLOP_SCRATCH" && env -u LD_LIBRARY_PATH -u DYLD_LIBRARY_PATH curl -q -gsS -K config', ...
        'cd /d "%TELEFLOP_SCRATCH%" && curl -q -gsS -K config');
    delay = min(2^attempt / 8, 10);
    if code == 0
        blocks = regexp(strtrim(fileread(fullfile(folder, 'headers'))), '\r?\n\r?\n', 'split');
        headers = blocks{end};  % A proxy's come first.
        status = str2double(regexp(headers, '\d{3}', 'match', 'once'));
        if ~ismember(status, [429, 502, 503, 504]) || attempt == tries
            return
        end
        delay = min(max(delay, teleflop.internal.header_number(headers, 'Retry-After')), 60);
    elseif ~ismember(code, broken_connection) || attempt == tries
        cause = strtrim(fileread(fullfile(folder, 'errors')));
        if isempty(cause)
            cause = sprintf('curl gave exit status %d. Is it installed, and on the PATH?', code);
        end
        error('teleflop:unavailable', '%s could not be reached. %s', url, cause);
    end
    pause(delay);
end
end

function reply = checked(file, status, headers, read, url)
if status == 204
    reply = [];
elseif status < 300
    reply = read(file, headers);
elseif isempty(regexpi(headers, 'content-type: *application/problem\+json', 'once'))
    error('teleflop:unavailable', '%s answered with HTTP status %d. Is that the URL of Teleflop?', url, status);
else
    teleflop.internal.raise(read_json(file));
end
end

function value = read_json(file)
value = jsondecode(native2unicode(fread(file, [1, Inf], '*uint8'), 'UTF-8'));
end

function text = curl_config(settings)
if any([settings{:, 2}] < ' ')
    error('teleflop:invalid_request', 'The URL or the API key has a control character.');
end
settings(:, 2) = strrep(strrep(settings(:, 2), '\', '\\'), '"', '\"');
settings = settings';
text = sprintf('%s = "%s"\n', settings{:});
end

function code = shell(folder, command, on_windows)
setenv('TELEFLOP_SCRATCH', folder);
if ispc()
    command = on_windows;
end
[code, ~] = system(command);
end

function write_file(name, pieces)
file = fopen(name, 'w', 'ieee-le');
written = with_file(file, @() cellfun(@(piece) fwrite(file, piece, class(piece)), pieces));
if any(written ~= cellfun(@numel, pieces))
    error('teleflop:storage_full', 'The temporary file %s could not be written.', name);
end
end

function value = with_file(file, use)
closing = onCleanup(@() fclose(file));
value = use();
end
