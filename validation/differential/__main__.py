"""The command ``python -m validation.differential``."""

import sys

from validation.differential.runner import main

sys.exit(main())
