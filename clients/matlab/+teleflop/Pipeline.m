classdef Pipeline < handle
%PIPELINE Many steps as one job, from gpu.pipeline(). What passes between them stays on the device.
%   y = p.fft(x) adds a step. Every op is written as on a client, and gives placeholders.
%   [a, b] = p.run(y, z, 'keep', true) runs the steps, and gives the values of y and z.
%
%   [x, y, passes] = p.repeat(TIMES, BODY, x0, y0, 'until', TEST) adds a loop of at most TIMES passes.
%   [x, y] = BODY(x, y) adds the steps of a pass, in which p.index() counts from 1.
%   TEST(x, y) gives a scalar of the new values, and the loop stops once that is true.
%
%   See also teleflop.Client.

    properties (Access = private, Transient)  % So that save never writes the API key.
        service
        catalogue
        identity
        steps = {}
        inputs = {}
        ids = 0
    end

    methods
        function p = Pipeline(service, catalogue)
            p.service = service;
            p.catalogue = catalogue;
            p.identity = tempname();
        end

        function varargout = run(p, varargin)
            [outputs, options] = leading(varargin);
            if isempty(outputs) || nargout > numel(outputs)
                error('teleflop:invalid_request', 'Give run a step for each of its outputs.');
            end
            refs = cellfun(@(x) step_ref(p, x), outputs, 'UniformOutput', false);
            job = struct('steps', {p.steps}, 'outputs', {unique(refs)});
            varargout = teleflop.internal.run_job(p.service, job, p.inputs, options, refs(1:max(nargout, 1)));
        end

        function varargout = repeat(p, times, body, varargin)
            [starts, options] = leading(varargin);
            if isempty(starts) || nargout > numel(starts) + 1 || ~all(strcmp(fieldnames(options), 'until'))
                error('teleflop:invalid_request', 'Write [x, passes] = p.repeat(times, body, x0, ''until'', test).');
            end
            id = new_id(p, 'repeat');
            names = arrayfun(@(k) sprintf('%s_state%d', id, k), 1:numel(starts), 'UniformOutput', false);
            outer = p.steps;
            inputs_before = p.inputs;
            try
                loop = struct('times', times, 'state', state_fields(p, names, starts));
                p.steps = {};
                state = placeholders(p, names);
                [state{:}] = body(state{:});
                loop.next = state_fields(p, names, state);
                if isfield(options, 'until')
                    test = options.('until');
                    loop.('until') = step_ref(p, test(state{:}));
                end
            catch problem
                p.steps = outer;
                p.inputs = inputs_before;
                rethrow(problem);
            end
            loop.steps = p.steps;
            p.steps = [outer, {struct('id', id, 'repeat', loop)}];
            varargout = placeholders(p, strcat([id, '.'], [names, {'iterations'}]));
        end

        function x = index(p)
            x = teleflop.internal.Placeholder('index', p.identity);
        end

        function disp(p)
            fprintf('  A Teleflop pipeline. Steps so far: %d\n', numel(p.steps));
        end

        function varargout = subsref(p, subscripts)
            [name, given, rest] = teleflop.internal.dot_call(subscripts);
            varargout = cell(1, max(nargout, 1));
            if any(strcmp(name, {'run', 'repeat', 'index'}))
                [varargout{:}] = feval(name, p, given{:});
            else
                varargout = add_step(p, op_named(p.catalogue, name), given, numel(varargout));
            end
            if ~isempty(rest)
                varargout = {subsref(varargout{1}, rest)};
            end
        end
    end

    methods (Access = private)
        function outputs = add_step(p, op, given, count)
            names = teleflop.internal.output_names(op, count);
            [fields, all_inputs, options] = teleflop.internal.op_fields(op, given, p.inputs, p.identity);
            for name = fieldnames(options)'
                error('teleflop:invalid_request', '%s is an option of run, not of a step.', name{1});
            end
            id = new_id(p, op.name);
            p.steps = [p.steps, {struct('id', id, op.name, fields)}];
            p.inputs = all_inputs;
            outputs = placeholders(p, strcat([id, '.'], names));
        end

        function id = new_id(p, name)
            p.ids = p.ids + 1;
            id = sprintf('%s_%d', name, p.ids);
        end

        function values = placeholders(p, refs)
            values = refs;
            for k = 1:numel(refs)
                values{k} = teleflop.internal.Placeholder(refs{k}, p.identity);
            end
        end

        function ref = step_ref(p, x)
            if ~isa(x, 'teleflop.internal.Placeholder')
                error('teleflop:invalid_request', 'This takes the output of a step, not a %s.', class(x));
            end
            ref = ref_in(x, p.identity);
        end

        function fields = state_fields(p, names, values)
            fields = struct();
            for k = 1:numel(names)
                [fields.(names{k}), p.inputs] = teleflop.internal.operand(values{k}, false, p.inputs, p.identity);
            end
        end
    end
end

function [values, options] = leading(given)
% The arguments before the first name, and the name-value pairs from there on.
given = teleflop.internal.as_chars(given);
is_name = cellfun(@(x) ischar(x) && ~isempty(regexp(x, '^(?!arr_)[a-z]', 'once')), given);
count = find([is_name, true], 1) - 1;
values = given(1:count);
options = teleflop.internal.named(given(count + 1:end), {}, {});
end
