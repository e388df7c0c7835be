"""Every setting: its default, how its text is read, and what it means. Each group is a dataclass."""

from streamproc.settings.rules import BOUND_RULES as BOUND_RULES
from streamproc.settings.rules import Rules as Rules
from streamproc.settings.rules import Timing as Timing
from streamproc.settings.services import Reading as Reading
from streamproc.settings.services import Services as Services
from streamproc.settings.serving import Calling as Calling
from streamproc.settings.serving import Monitoring as Monitoring
from streamproc.settings.serving import Serving as Serving
from streamproc.settings.serving import Sinking as Sinking
