function value = header_number(headers, name)
%HEADER_NUMBER The number in a reply's header, or NaN.
token = regexpi(headers, ['\n', name, ': *(\d+)'], 'tokens', 'once');
value = str2double(char(token));
end
