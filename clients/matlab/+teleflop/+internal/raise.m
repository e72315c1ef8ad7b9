function raise(problem)
%RAISE Throw one of the service's errors.
where = '';
if isfield(problem, 'step') && ~isempty(problem.step)
    where = ['Step ', problem.step, ': '];
end
error(['teleflop:', problem.code], '%s%s', where, problem.detail);
end
