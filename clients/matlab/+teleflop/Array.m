classdef Array
%ARRAY A handle of an array on the service. Any op takes it in place of the values.
%   fetch(h) downloads the values, and delete(h) frees them. Clearing h does not.
%   h.shape is the size of fetch(h).
%
%   See also teleflop.Client.

    properties (SetAccess = private)
        ref
        alias = ''
        dtype
        shape
    end

    properties (Access = private)
        described
    end

    properties (Access = private, Transient)  % So that save never writes the API key.
        service
    end

    methods
        function h = Array(service, described)
            h.service = service;
            h.ref = described.ref;
            h.dtype = described.dtype;
            h.shape = teleflop.internal.size_of(described.shape);
            h.described = described;
            if isfield(described, 'alias')
                h.alias = char(described.alias);
            end
        end

        function x = fetch(h)
            x = teleflop.internal.download(h.service, h.described);
        end

        function delete(h)
            % Unlike DELETE, this route may be asked twice.
            body = teleflop.internal.to_json(struct('refs', {{h.ref}}));
            teleflop.internal.request(h.service, 'POST', '/v1/arrays/delete', {uint8(body)});
        end

        function disp(h)
            lengths = sprintf('%dx', h.shape);
            kind = [repmat('sparse ', 1, double(strcmp(h.described.layout, 'csr'))), h.dtype];
            name = h.ref;
            if ~isempty(h.alias)
                name = sprintf('@%s (%s)', h.alias, h.ref);
            end
            fprintf('  %s %s on the service: %s\n', lengths(1:end - 1), kind, name);
        end
    end
end
