"""Tables in text, as spreadsheets, R, MATLAB and people save them.

`rows` cuts the text into cells, `frame` finds the numbers among titles and labels, `cells` knows
how numbers are spelled, and `values` makes the array. Where two readings are likely, none of them
guesses: the refusal names the option for each.
"""

from teleflop.formats.table.values import read_table

__all__ = ["read_table"]
