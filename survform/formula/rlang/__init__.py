"""R's operators and functions, evaluated on columns without running any text as code."""
