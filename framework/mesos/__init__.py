"""Everything that speaks Mesos's own formats."""
