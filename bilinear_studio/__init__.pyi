from .bilinear.grid import Factor as Factor
from .bilinear.grid import Grid as Grid
from .bilinear.grid import Layout as Layout
from .bilinear.model import Model as Model
from .errors import InputError as InputError
