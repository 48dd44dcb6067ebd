from ._histories import read_histories as read_histories
from ._hits import read_hits as read_hits
