"""The registry's schema, step by step. After adding a step, set `registry.tables.REVISION`."""
