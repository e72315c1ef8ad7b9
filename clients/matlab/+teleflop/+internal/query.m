function text = query(parameters)
%QUERY The fields of a struct as the query of a URL.
pairs = fieldnames(parameters)';
for k = 1:numel(pairs)
    pairs{k} = [pairs{k}, '=', teleflop.internal.percent_encoded(parameters.(pairs{k}))];
end
text = ['?', strjoin(pairs, '&')];
end
