"""`python -m tiledet`"""

import sys

from tiledet.cli.main import main

sys.exit(main())
