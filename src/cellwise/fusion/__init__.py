"""`cellwise.fuse`: a plain Python function of arrays becomes one kernel."""
