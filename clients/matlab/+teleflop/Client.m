classdef Client
%CLIENT A connection to a Teleflop service, from teleflop.connect.
%   C = gpu.gemm(A, B, 'alpha', 2) runs an op. Required fields may go by position.
%   [u, s, vh] = gpu.svd(A) gives its outputs in order.
%   h = gpu.inv(A, 'keep', true) leaves them on the service, as handles.
%
%   gpu.help(), gpu.help('svd')   List the ops, or describe one.
%   gpu.upload(A, 'alias', 'A')   Store an array, and give its handle. It takes 'ttl' too.
%   gpu.array('@A')               The handle of a ref or an alias.
%   gpu.pipeline()                Start a job of many steps.
%
%   See also teleflop.Array, teleflop.Pipeline.

    properties (Access = private, Transient)  % So that save never writes the API key.
        service
        catalogue
    end

    methods
        function gpu = Client(service)
            gpu.service = service;
            gpu.catalogue = teleflop.internal.Catalogue(service);
        end

        function h = upload(gpu, x, varargin)
            options = teleflop.internal.named(varargin, {}, {});
            described = teleflop.internal.upload(gpu.service, teleflop.internal.encode(x), options);
            h = teleflop.Array(gpu.service, described);
        end

        function h = array(gpu, ref)
            route = ['/v1/arrays/', teleflop.internal.percent_encoded(ref)];
            h = teleflop.Array(gpu.service, teleflop.internal.request(gpu.service, 'GET', route));
        end

        function p = pipeline(gpu)
            p = teleflop.Pipeline(gpu.service, gpu.catalogue);
        end

        function help(gpu, varargin)
            fprintf('%s', manual(gpu.catalogue, varargin{:}));
        end

        function disp(gpu)
            fprintf('  Teleflop at %s. Its help() lists the ops.\n', gpu.service.url);
        end

        function varargout = subsref(gpu, index)
            [name, given, rest] = teleflop.internal.dot_call(index);
            if strcmp(name, 'help')
                help(gpu, given{:});
                varargout = {};
            elseif any(strcmp(name, {'upload', 'array', 'pipeline'}))
                varargout = {feval(name, gpu, given{:})};
            else
                varargout = run_op(gpu, op_named(gpu.catalogue, name), given, max(nargout, 1));
            end
            if ~isempty(rest)
                varargout = {subsref(varargout{1}, rest)};
            end
        end
    end

    methods (Access = private)
        function values = run_op(gpu, op, given, count)
            names = teleflop.internal.output_names(op, count);
            [fields, inputs, options] = teleflop.internal.op_fields(op, given, {}, []);
            job = struct('op', op.name, 'fields', fields);
            values = teleflop.internal.run_job(gpu.service, job, inputs, options, names);
        end
    end
end
