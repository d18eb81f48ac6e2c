"""Reads what other compilers and profilers print, and matches their ops to a fusion's. Nothing here runs what it reads.

Each parser gives `Recording`s, and skips the lines that it does not understand. `matching` and `report` then put a
Recording into a Report, whether it came from a file or from a compiler that has just run.
"""
