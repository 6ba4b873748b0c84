"""The bridge to R. It alone imports rpy2, and only when R is called."""
