"""From flags, job files and Spark's properties to one validated job."""
