function fails(action, code, words)
%FAILS Assert that an action throws teleflop:CODE, with these words in its message.
try
    action();
catch problem
    assert(strcmp(problem.identifier, ['teleflop:', code]), '%s: %s', problem.identifier, problem.message);
    assert(~isempty(strfind(problem.message, words)), 'The message is: %s', problem.message);
    return
end
error('Nothing was thrown.');
end
