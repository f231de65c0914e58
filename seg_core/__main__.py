from seg_core.cli import main

raise SystemExit(main())
