"""Random data, formulas and options, fitted by survform and by R."""
