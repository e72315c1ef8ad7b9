"""Tables in text, as spreadsheets, R, MATLAB and people save them.

`rows` cuts the text into cells, without its `comments`, and `cells` knows how numbers are spelled.
`finding` tells the numbers from titles and labels, with the help of the `header`, and `doubts`
refuses a table that has two likely readings, naming the option for each. `body` walks the rows,
and `values` makes the array.
"""

from teleflop.formats.table.values import read_table

__all__ = ["read_table"]
