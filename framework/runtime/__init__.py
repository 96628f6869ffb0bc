"""The loop that joins the scheduler, the driver and the journal."""
