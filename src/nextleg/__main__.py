import sys

from nextleg.orchestrator.cli.app import main

sys.exit(main())
