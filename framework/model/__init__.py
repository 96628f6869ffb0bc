"""Jobs, resources, clusters and events, as frozen values."""
