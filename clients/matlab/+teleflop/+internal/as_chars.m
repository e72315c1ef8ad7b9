function values = as_chars(values)
%AS_CHARS The cell array, with each of MATLAB's strings as characters or a cell array of them.
for k = 1:numel(values)
    if isstring(values{k}) && isscalar(values{k})
        values{k} = char(values{k});
    elseif isstring(values{k})
        values{k} = cellstr(values{k});
    end
end
end
