function gpu = connect(url, key)
%CONNECT Connect to a Teleflop service.
%   GPU = teleflop.connect() uses the environment variables TELEFLOP_URL and TELEFLOP_KEY.
%   GPU = teleflop.connect(URL) and teleflop.connect(URL, KEY) take their places.
%
%   See also teleflop.Client.
if nargin < 1
    url = getenv('TELEFLOP_URL');
end
if isempty(url)
    url = 'http://127.0.0.1:8000';
end
if nargin < 2
    key = getenv('TELEFLOP_KEY');
end
given = teleflop.internal.as_chars({url, key});
if ~iscellstr(given) || isempty(regexp(given{1}, '^https?://[^/]', 'once'))
    error('teleflop:invalid_request', 'The URL is text such as ''https://gpu.example'', and so is the key.');
end
service = struct('url', regexprep(strtrim(given{1}), '/+$', ''), 'key', strtrim(given{2}), 'tries', 9);
gpu = teleflop.Client(service);
end
