"""`python -m deploy.local [PROGRAM...]` installs the named programs, or else all that Kafka and Redis need."""

import sys

from deploy.local.install import InstallError, java_libraries, require
from deploy.local.kafka import POM

try:
    for command in sys.argv[1:] or ["java", "redis-server"]:
        require(command)
    if not sys.argv[1:]:
        java_libraries(POM)
except InstallError as error:
    sys.exit(str(error))
