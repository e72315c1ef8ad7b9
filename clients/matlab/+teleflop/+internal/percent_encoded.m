function text = percent_encoded(value)
%PERCENT_ENCODED Text, a number or a truth value as a part of a URL.
given = teleflop.internal.as_chars({value});
text = given{1};
if ~ischar(text)
    text = regexprep(teleflop.internal.to_json(text), '[\[\]"]', '');
end
bytes = double(unicode2native(text, 'UTF-8'));
pieces = arrayfun(@(byte) sprintf('%%%02X', byte), bytes, 'UniformOutput', false);
is_plain = ismember(bytes, double(['A':'Z', 'a':'z', '0':'9', '_-']));
pieces(is_plain) = num2cell(char(bytes(is_plain)));
text = ['', pieces{:}];
end
