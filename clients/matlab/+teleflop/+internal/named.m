function values = named(given, required, known)
%NAMED Arguments as a struct. Those before the first KNOWN name fill the REQUIRED ones, in order.
given = teleflop.internal.as_chars(given);
values = struct();
k = 1;
while k <= min(numel(given), numel(required)) && ~(ischar(given{k}) && any(strcmp(given{k}, known)))
    values.(required{k}) = given{k};
    k = k + 1;
end
for at = k:2:numel(given)
    name = given{at};
    if at == numel(given) || ~ischar(name) || isempty(regexp(name, '^[A-Za-z]\w{0,62}$', 'once'))
        error('teleflop:invalid_request', 'After the required arguments come pairs of a name and a value.');
    elseif isfield(values, name)
        error('teleflop:invalid_request', '%s is given twice.', name);
    end
    values.(name) = given{at + 1};
end
end
