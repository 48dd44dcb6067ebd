from ._histories import read_histories as read_histories
from ._hits import read_hits as read_hits
from ._persistence import load as load
from ._persistence import save as save
from ._recording import read_recording as read_recording
