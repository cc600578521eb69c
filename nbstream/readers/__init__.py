"""Files, folders and feeds to rows."""
