"""A section holds its trials and their targets, and can be run alone. Each module has:

measure(settings), which gives its results in a form that JSON takes, or yields them as they grow;
tables(results), which gives Markdown tables by the names of their markers in results/README.md;
and perhaps notes(results), which gives tables for the console alone. Targets stand only there.

summary.py picks the figures for the manual from the saved results.
"""
