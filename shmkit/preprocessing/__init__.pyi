from ._rowwise import Rowwise as Rowwise
from ._split import split_recordings as split_recordings
from ._windower import MinMaxWindower as MinMaxWindower
