"""What the pages measure beside the scan of `check`."""
