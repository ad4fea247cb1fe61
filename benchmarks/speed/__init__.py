"""Times the service over HTTP beside what a user would run instead."""
