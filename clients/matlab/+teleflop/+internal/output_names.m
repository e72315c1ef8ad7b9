function names = output_names(op, count)
%OUTPUT_NAMES Those of an op's first COUNT outputs.
if count > numel(op.outputs)
    error('teleflop:invalid_request', '%s gives only: %s.', op.name, strjoin(op.outputs', ', '));
end
names = op.outputs(1:count)';
end
