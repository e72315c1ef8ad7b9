function tidy_up(service, method, route)
%TIDY_UP Send a request whose failure must not hide a result or an error. What it misses expires.
service.tries = 2;
try
    teleflop.internal.request(service, method, route);
catch
end
end
