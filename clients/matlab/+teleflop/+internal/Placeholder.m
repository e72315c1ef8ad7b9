classdef Placeholder
%PLACEHOLDER The output of a step, before its pipeline has run.

    properties (Access = private)
        ref
        pipeline
    end

    methods
        function x = Placeholder(ref, pipeline)
            x.ref = ref;
            x.pipeline = pipeline;
        end

        function ref = ref_in(x, pipeline)
            if ~strcmp(x.pipeline, pipeline)
                error('teleflop:invalid_request', '%s has a meaning only in its own pipeline. Run that first.', x.ref);
            end
            ref = x.ref;
        end

        function disp(x)
            fprintf('  %s, which its pipeline has yet to compute\n', x.ref);
        end
    end
end
