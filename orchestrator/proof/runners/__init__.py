"""One adapter for each test runner, in one file for each ecosystem. See `protocol` to add one."""
