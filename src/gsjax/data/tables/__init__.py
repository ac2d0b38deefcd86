"""Reads tables from files and data frames, and leaves the meaning of their cells open."""
