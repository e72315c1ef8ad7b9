classdef Catalogue
%CATALOGUE What a service says of its ops.

    properties (Access = private)
        service
        ops
    end

    methods
        function catalogue = Catalogue(service)
            catalogue.service = service;
            service.tries = 3;  % A wrong URL is likelier than an outage.
            listed = teleflop.internal.request(service, 'GET', '/v1/ops');
            catalogue.ops = listed.items;
            if ~isfield(catalogue.ops, 'parameters')
                error('teleflop:unsupported', 'The service at %s is older than this client.', service.url);
            end
        end

        function op = op_named(catalogue, name)
            op = catalogue.ops(strcmp({catalogue.ops.name}, name));
            if isempty(op)  % The service's refusal suggests the nearest name.
                route = ['/v1/ops/', teleflop.internal.percent_encoded(name)];
                teleflop.internal.request(catalogue.service, 'POST', route, {uint8('{}')});
                error('teleflop:not_found', '%s is newer than this connection. Connect again.', name);
            end
        end

        function text = manual(catalogue, name)
            if nargin < 2
                rows = [{catalogue.ops.name}; {catalogue.ops.summary}];
                text = sprintf('  %-18s %s\n', rows{:});
                return
            end
            op = op_named(catalogue, char(name));
            usage = sprintf('[%s] = gpu.%s(%s)', strjoin(op.outputs', ', '), op.name, ...
                strjoin([{}, op.required', {'Name, Value'}], ', '));
            lines = arrayfun(@parameter_line, op.parameters', 'UniformOutput', false);
            text = sprintf(['%s\n\n%s\n\n%s\nIndices and axes count from 1, and -1 is the last axis.\n', ...
                'An op that would take the last axis, or reduce them all, takes the first whose length is not 1.\n'], ...
                usage, op.description, [lines{:}]);
        end
    end
end

function line = parameter_line(parameter)
kind = parameter.kind;
if ~isempty(parameter.choices)
    kind = strjoin(parameter.choices', ' | ');
end
if parameter.is_index && isequal(parameter.default, 0)
    parameter.default = 1;
end
if ~isempty(parameter.default)
    kind = [kind, ', by default ', teleflop.internal.to_json(parameter.default)];
end
line = sprintf('  %-15s %s\n', parameter.name, strtrim([kind, '. ', parameter.description]));
end
