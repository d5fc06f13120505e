"""Segments, recurrences and selections beside the floor and their peers."""
