"""What `check` measures beyond `stat`, in the same scan."""
