function [name, given, rest] = dot_call(subscripts)
%DOT_CALL Take x.NAME(GIVEN{:}) apart. REST is any further indexing.
if ~strcmp(subscripts(1).type, '.')
    error('teleflop:invalid_request', 'This cannot be indexed. Call an op on it, as in gpu.fft(x).');
end
name = char(subscripts(1).subs);
given = {};
rest = subscripts(2:end);
if ~isempty(rest) && strcmp(rest(1).type, '()')
    given = rest(1).subs;
    rest = rest(2:end);
end
end
