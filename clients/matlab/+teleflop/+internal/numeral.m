function text = numeral(x)
%NUMERAL A real number as text that loses nothing.
if isa(x, 'uint64')
    text = sprintf('%u', x);
elseif isinteger(x)
    text = sprintf('%d', x);
elseif abs(x) >= flintmax
    text = sprintf('%.16e', x);  % Never as an integer, since it may have been rounded.
else
    text = sprintf('%.17g', x);
end
end
