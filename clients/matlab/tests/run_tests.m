function run_tests(varargin)
%RUN_TESTS Run the test_*.m files beside this one, or those that are named.
%   They need a service in TELEFLOP_URL and TELEFLOP_KEY, and for test_transport the proxy of
%   tests/e2e/languages in TELEFLOP_FLAKY_URL. MATLAB and Octave share no framework for tests.
names = varargin;
if isempty(names)
    files = dir(fullfile(fileparts(mfilename('fullpath')), 'test_*.m'));
    names = strrep({files.name}, '.m', '');
end
gpu = teleflop.connect();
failures = 0;
for name = names
    for test = feval(name{1})
        check = test{1};
        began = tic();
        try
            check(gpu);
            fprintf('passed %s (%.1f s)\n', func2str(check), toc(began));
        catch problem
            failures = failures + 1;
            fprintf('FAILED %s: %s\n', func2str(check), problem.message);
            for frame = problem.stack'
                fprintf('    %s, line %d\n', frame.name, frame.line);
            end
        end
    end
end
assert(failures == 0, '%d tests failed.', failures);
end
